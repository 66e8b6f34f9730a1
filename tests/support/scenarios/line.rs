use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use ratelimit_core::{Key, Permit, RateLimited, Reason};

use super::Stage;

type Answer<'a> = Result<Vec<Permit<'a>>, RateLimited>;

/// Async calls, numbered from 0, that are polled by hand and only when they have been woken.
pub struct Line<'a> {
    stage: &'a Stage,
    calls: Vec<Call<'a>>,
    passed: Vec<usize>,
}

struct Call<'a> {
    future: Option<Pin<Box<dyn Future<Output = Answer<'a>> + 'a>>>,
    answer: Option<Answer<'a>>,
    wakes: Arc<Wakes>,
    polls: usize,
}

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

impl<'a> Line<'a> {
    /// A line with no calls.
    pub fn new(stage: &'a Stage) -> Self {
        Self { stage, calls: Vec::new(), passed: Vec::new() }
    }

    /// Starts a call, and runs it until it has an answer or a place in a queue.
    pub fn join(&mut self, key: Key) -> &mut Self {
        self.join_all([key])
    }

    /// The same for a call on several keys.
    pub fn join_all<const N: usize>(&mut self, keys: [Key; N]) -> &mut Self {
        let limiter = &self.stage.limiter;
        let future = Box::pin(async move { limiter.check_all_async(keys).await.map(Vec::from) });
        self.calls.push(Call { future: Some(future), answer: None, wakes: Arc::default(), polls: 0 });
        self.run()
    }

    fn run(&mut self) -> &mut Self {
        let mut quiet_rounds = 0;
        while quiet_rounds < 2 {
            quiet_rounds = if self.poll_woken() { 0 } else { quiet_rounds + 1 };
            // A shared store has answered every earlier request by the time it answers this one.
            self.stage.limiter.peek("a").unwrap();
        }
        self
    }

    /// Polls the latest arrivals first, to give them every chance to overtake.
    fn poll_woken(&mut self) -> bool {
        let mut any = false;
        for (number, call) in self.calls.iter_mut().enumerate().rev() {
            let wakes = call.wakes.0.load(SeqCst);
            let Some(future) = call.future.as_mut().filter(|_| call.polls <= wakes) else { continue };
            (any, call.polls) = (true, wakes + 1);
            let waker = Waker::from(Arc::clone(&call.wakes));
            if let Poll::Ready(answer) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                self.passed.extend(answer.is_ok().then_some(number));
                (call.future, call.answer) = (None, Some(answer));
            }
        }
        any
    }

    /// Moves the clock to this long after the start, and runs the calls that it wakes.
    pub fn at(&mut self, elapsed: Duration) -> &mut Self {
        self.stage.at(elapsed);
        self.run()
    }

    /// Asserts which calls have passed since this was last asked, and in what order.
    #[track_caller]
    pub fn passes(&mut self, numbers: &[usize]) -> &mut Self {
        assert_eq!(std::mem::take(&mut self.run().passed), numbers, "the calls that passed");
        self
    }

    /// Asserts that a call is still waiting.
    #[track_caller]
    pub fn waits(&mut self, number: usize) -> &mut Self {
        let call = &self.run().calls[number];
        assert!(call.future.is_some(), "call {number} was answered: {:?}", call.answer);
        self
    }

    /// Asserts that a call has been refused, why, and with what retry time.
    #[track_caller]
    pub fn refused(&mut self, number: usize, reason: Reason, retry: Option<Duration>) -> &mut Self {
        let limited = self.run().calls[number].answer.take().expect("it is still waiting").unwrap_err();
        assert_eq!((limited.reason(), limited.retry_after()), (reason, retry));
        self
    }

    /// Drops a call's future or its permits, without running any call first.
    pub fn end(&mut self, number: usize) -> &mut Self {
        (self.calls[number].future, self.calls[number].answer) = (None, None);
        self
    }

    /// How often each call has been woken.
    pub fn wakes(&self) -> Vec<usize> {
        self.calls.iter().map(|call| call.wakes.0.load(SeqCst)).collect()
    }
}
