//! The loops that limit what is in hand, and that can be cancelled.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use widemargin_core::{Error, Execution, RangeError, Result, parallel};

fn on_threads<R: Send>(
    job: impl FnOnce(&widemargin_core::Control) -> Result<R> + Send,
) -> Result<R> {
    Execution { threads: Some(4), ..Execution::default() }.run_threaded(job)
}

#[test]
fn no_more_items_are_in_hand_than_the_width_even_while_they_wait() {
    let (in_hand, most) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let work = |item: usize| {
        most.fetch_max(in_hand.fetch_add(1, SeqCst) + 1, SeqCst);
        parallel::map(0..50, |_| std::thread::yield_now());
        in_hand.fetch_sub(1, SeqCst);
        Ok(item)
    };
    let results = on_threads(|_| parallel::try_map_at_most(2, 0..200, work)).unwrap();
    assert!(results.into_iter().eq(0..200) && most.into_inner() <= 2);
}

#[test]
fn the_first_error_in_order_is_the_one_returned() {
    let work = |item: usize| {
        if item >= 70 { Err(Error::data(RangeError::AtLeast(item))) } else { Ok(item) }
    };
    assert_eq!(
        on_threads(|_| parallel::try_map_at_most(3, 0..200, work)).unwrap_err().to_string(),
        "is out of range: it must be 70 or more"
    );
}

#[test]
fn a_sort_in_parts_sorts() {
    let mut items: Vec<u32> =
        (0..600_000u32).map(|at| at.wrapping_mul(0x9e37_79b9) >> 14).collect();
    let mut expected = items.clone();
    expected.sort_unstable();
    on_threads(|control| control.sort(&mut items)).unwrap();
    assert_eq!(items, expected);
}

#[test]
fn items_start_in_order_unless_they_are_to_be_kept_apart() {
    // No item ends until four have started, so this also needs every worker.
    let first_four = |apart: bool| {
        let started = std::sync::Mutex::new(Vec::new());
        let work = |item: usize| {
            parallel::lock(&started).push(item);
            while parallel::lock(&started).len() < 4 {
                std::thread::yield_now();
            }
            Ok(())
        };
        let map = if apart { parallel::try_map_apart } else { parallel::try_map_at_most };
        on_threads(|_| map(4, 0..9, &work)).unwrap();
        let mut first = parallel::lock(&started)[..4].to_vec();
        first.sort_unstable();
        first
    };
    assert_eq!(first_four(false), [0, 1, 2, 3]);
    assert_eq!(first_four(true), [0, 2, 4, 6]);
}
