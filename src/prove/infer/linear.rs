//! The linear equalities and bounds that all samples satisfy.

use super::atoms::Names;
use super::clause::Atom;
use itertools::Itertools;

/// More numbers than this are too many to relate.
pub const MAX_NUMBERS: usize = 24;

/// A fact with a larger coefficient is taken for an accident of the samples.
const MAX_COEFFICIENT: i128 = 100;

/// A coefficient for each number, and then the constant.
type Form = Vec<i128>;

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

fn dot(form: &Form, point: &[i64]) -> Option<i128> {
    form.iter().zip(point.iter().chain([&1])).try_fold(0i128, |sum, (a, &x)| sum.checked_add(a.checked_mul(x.into())?))
}

/// A basis of the forms that are 0 at every point. Each point that some form fails removes one (Karr's analysis).
fn equalities(points: &[Vec<i64>], count: usize) -> Option<Vec<Form>> {
    let mut basis: Vec<Form> =
        (0..=count).rev().map(|at| (0..=count).map(|own| (own == at).into()).collect()).collect();
    // The constant goes first, and then the first numbers, so that the later ones are given in terms of them.
    basis[1..].reverse();
    for point in points {
        let values: Vec<i128> = basis.iter().map(|form| dot(form, point)).collect::<Option<_>>()?;
        let Some(pivot) = values.iter().position(|&value| value != 0) else { continue };
        let gone = basis[pivot].clone();
        for (form, &value) in basis.iter_mut().zip(&values).filter(|(_, value)| **value != 0) {
            *form = form
                .iter()
                .zip(&gone)
                .map(|(a, b)| a.checked_mul(values[pivot])?.checked_sub(b.checked_mul(value)?))
                .collect::<Option<_>>()?;
            let common = form.iter().fold(0, |common, &a| gcd(common, a)).max(1);
            form.iter_mut().for_each(|a| *a /= common);
        }
        basis.remove(pivot);
    }
    Some(basis)
}

/// Forms of up to three numbers, with coefficients of 1 or -1 and a small constant, whose greatest value is 0.
fn bounds(points: &[Vec<i64>], count: usize) -> Vec<Form> {
    let varying = (0..count).filter(|&at| !points.iter().map(|point| point[at]).all_equal()).collect_vec();
    let chosen = (1..=3).flat_map(|size| varying.iter().copied().combinations(size));
    let signed = chosen.flat_map(|numbers| numbers.into_iter().map(|at| [(at, 1), (at, -1)]).multi_cartesian_product());
    let greatest = |terms: &[(usize, i128)]| {
        points
            .iter()
            .map(|point| terms.iter().map(|&(at, sign)| sign * i128::from(point[at])).sum::<i128>())
            .max()
            .unwrap_or(0)
    };
    let tight = signed.filter_map(|terms| {
        let most = greatest(&terms);
        // A bound that is just the sum of two others says nothing new.
        let is_sum = || {
            terms.len() > 1
                && (0..terms.len())
                    .any(|at| greatest(&terms[at..=at]) + greatest(&[&terms[..at], &terms[at + 1..]].concat()) == most)
        };
        let coefficient = |own| terms.iter().find(|term| term.0 == own).map_or(0, |term| term.1);
        (most.abs() <= if terms.len() == 3 { 1 } else { 3 } && !is_sum())
            .then(|| (0..count).map(coefficient).chain([-most]).collect())
    });
    tight.collect()
}

fn side(form: &Form, sign: i128, numbers: &[(String, Names)]) -> String {
    crate::smt::one_side(numbers.iter().map(|number| number.0.as_str()).chain([""]).zip(form.iter().copied()), sign)
}

/// `points` has the values of the numbers in each sample.
pub fn facts(numbers: &[(String, Names)], points: &[Vec<i64>]) -> Vec<(Atom, Names)> {
    let equalities = equalities(points, numbers.len()).unwrap_or_default().into_iter().map(|form| (form, ["==", "!="]));
    let forms = equalities.chain(bounds(points, numbers.len()).into_iter().map(|form| (form, ["<=", ">"])));
    let atom = |(form, operators): (Form, [&str; 2])| {
        let [yes, no] =
            operators.map(|operator| format!("{} {operator} {}", side(&form, 1, numbers), side(&form, -1, numbers)));
        let names = form.iter().zip(numbers).filter(|(a, _)| **a != 0).fold(0, |names, (_, number)| names | number.1);
        (Atom { guards: Vec::new(), yes, no, is_derived: false }, names)
    };
    forms.filter(|(form, _)| !points.is_empty() && form.iter().all(|a| a.abs() <= MAX_COEFFICIENT)).map(atom).collect()
}
