//! Evaluations that may choose their result pair one to one, whenever they can.

use crate::support::{assert_proved, assert_refused, each};

const NO_PARTNER: &str = "no partner of its own";

/// `count` evaluations that look alike are in locals 1 and up, and each pair of them is added and used.
fn sums_of_evaluations(count: usize, pairs: &[[usize; 2]]) -> String {
    let evaluate = |rank| format!("local.get 0 f32.sqrt i32.reinterpret_f32 local.set {}", rank + 1);
    let sum = |rank: usize| {
        let [a, b] = pairs[rank].map(|evaluation| evaluation + 1);
        format!("local.get {a} local.get {b} i32.add call $use")
    };
    format!(
        "(param f32) (local {}) {} {}",
        "i32 ".repeat(count),
        each(count, evaluate),
        each(pairs.len(), sum)
    )
}

#[test]
fn a_later_use_decides_an_earlier_order() {
    let function = |pair| sums_of_evaluations(2, &[pair]) + "local.get 1 call $use";
    assert_proved(&function([0, 1]), &function([1, 0]));
}

#[test]
fn one_evaluation_is_not_two_and_two_are_not_one() {
    let (shared, apart) = (sums_of_evaluations(2, &[[0, 0]]), sums_of_evaluations(2, &[[0, 1]]));
    assert_refused(&shared, &apart, NO_PARTNER);
    assert_refused(&apart, &shared, NO_PARTNER);
}

/// No sum by itself shows which of its operands is which. Only the sums together do.
#[test]
fn a_matching_is_found_for_any_graph_of_sums() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let count = random.usize(2..12);
        let pairs: Vec<_> =
            (0..random.usize(2..20)).map(|_| [(); 2].map(|()| random.usize(..count))).collect();
        let mut renamed: Vec<_> = (0..count).collect();
        random.shuffle(&mut renamed);
        let exchange =
            |&[a, b]: &[usize; 2]| if random.bool() { [a, b] } else { [b, a] }.map(|it| renamed[it]);
        let exchanged: Vec<_> = pairs.iter().map(exchange).collect();
        assert_proved(&sums_of_evaluations(count, &pairs), &(sums_of_evaluations(count, &exchanged) + "nop"));
    }
}

#[test]
fn a_triangle_of_sums_is_no_path() {
    let (triangle, path) = ([[0, 1], [1, 2], [2, 0]], [[0, 1], [1, 2], [2, 3]]);
    assert_refused(&sums_of_evaluations(4, &triangle), &sums_of_evaluations(4, &path), NO_PARTNER);
}

#[test]
fn many_unrelated_decisions_do_not_multiply() {
    let steps = |clusters: usize| {
        let function = |first: [usize; 2]| {
            let firsts = (0..clusters).map(|cluster| first.map(|it| 3 * cluster + it));
            let seconds = (0..clusters).rev().map(|cluster| [3 * cluster, 3 * cluster + 2]);
            sums_of_evaluations(3 * clusters, &firsts.chain(seconds).collect::<Vec<_>>())
        };
        assert_proved(&function([0, 1]), &function([1, 0]))
    };
    let (small, large) = (steps(20), steps(200));
    assert!(large <= 15 * small, "{small} steps became {large}");
}
