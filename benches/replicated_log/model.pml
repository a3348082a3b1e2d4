/* model.act for SPIN, state for state: spin -DFollowers=4 -DLength=5 -a model.pml
 *
 * A log or a queue of values is a bit string, with its first value lowest. A queue's length, and
 * the Acks in flight, follow from the lengths of the logs and from `matched`.
 */
#ifndef Followers
#define Followers 2
#endif
#ifndef Length
#define Length 4
#endif
#if Followers < 1 || Followers > 4 || Length < 1 || Length > 15
#error Followers must be from 1 to 4, and Length from 1 to 15
#endif

#define EACH1(f, x) f(0, x)
#define EACH2(f, x) EACH1(f, x) f(1, x)
#define EACH3(f, x) EACH2(f, x) f(2, x)
#define EACH4(f, x) EACH3(f, x) f(3, x)
#define JOIN(a, b) a##b
#define EACH(n, f, x) JOIN(EACH, n)(f, x)

unsigned entries : Length;
unsigned length : 4;
unsigned commit : 4;
#define DECLARE(f, x) unsigned entries##f : Length; unsigned queue##f : Length; unsigned length##f : 4; unsigned matched##f : 4;
EACH(Followers, DECLARE, 0)

#define APPEND(f, value) queue##f = queue##f | (value << (length - length##f));
#define REQUEST(value) \
  :: d_step { length < Length -> entries = entries | (value << length); EACH(Followers, APPEND, value) length++ }

/* An Ack raises `commit` by one at most. */
#define IS_PAST(f, x) + (matched##f > commit)
#define STORES(f, x)  + (length##f >= commit)
#define IS_MAJORITY(test) (2 * (1 EACH(Followers, test, 0)) > Followers + 1)
inline advance() { commit = commit + IS_MAJORITY(IS_PAST) }

#define FOLLOWER(f, x) \
  :: d_step { length##f < length -> entries##f = entries##f | ((queue##f & 1) << length##f); \
       queue##f = queue##f >> 1; length##f++ } \
  :: d_step { matched##f < length##f -> matched##f++; advance() }

#define AND_PREFIX(f, x) && entries##f == (entries & ((1 << length##f) - 1))

active proctype system() {
end:
  do
  :: d_step { !(IS_MAJORITY(STORES) EACH(Followers, AND_PREFIX, 0)) -> assert(false) }
  REQUEST(0)
  REQUEST(1)
  EACH(Followers, FOLLOWER, 0)
  od
}
