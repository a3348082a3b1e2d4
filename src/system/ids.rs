//! The numbers of things in the tables. An `Option` of one takes no more room than it does.

use nonmax::NonMaxU32;

macro_rules! id {
    ($(#[$doc:meta] $name:ident),*) => {$(
        #[$doc]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub struct $name(NonMaxU32);

        impl $name {
            #[inline(always)]
            pub fn new(index: usize) -> Self {
                $name(NonMaxU32::new(index as u32).expect("the memory runs out before the ids do"))
            }

            #[inline(always)]
            pub fn index(self) -> usize {
                self.0.get() as usize
            }
        }
    )*};
}

id! {
    /// One branch of a local step.
    StepId,
    /// A queue or a bag.
    ChannelId,
    /// A message with its sender, among those that one instance has been sent.
    LetterId,
    /// An action of one instance, with its arguments.
    ClassId,
    /// A failure of some step.
    FailureId
}
