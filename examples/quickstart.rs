//! A QR-code endpoint with two limits, each with its own answer: `cargo run --example quickstart`.

use std::net::IpAddr;

use ratelimit_core::{RateLimitCallback, RateLimited, rate_limit};

struct QrRequest {
    user_id: u64,
}

struct ApiResponse<T> {
    code: i32,
    body: Result<T, String>,
}

// A user gains one call a second and can save up 2; an address gains 5 and can save up 10.
// Both are charged, or neither is.
#[rate_limit(key = "qr_by_user:{request.user_id}", limit = "1,1,2", callback = UserLimitResponse)]
#[rate_limit(key = "qr_by_ip:{ip}", limit = "5,1,10", callback = IpLimitResponse(&request))]
async fn qr_code(request: QrRequest, ip: IpAddr) -> ApiResponse<String> {
    ApiResponse { code: 0, body: Ok(format!("qr-{}.png", request.user_id)) }
}

struct UserLimitResponse;

impl<T> RateLimitCallback<ApiResponse<T>> for UserLimitResponse {
    fn on_limited(self, limited: RateLimited) -> ApiResponse<T> {
        ApiResponse { code: -998, body: Err(format!("User RateLimit Exceed: {limited}")) }
    }
}

/// A callback may borrow the function's arguments.
struct IpLimitResponse<'a>(&'a QrRequest);

impl<T> RateLimitCallback<ApiResponse<T>> for IpLimitResponse<'_> {
    fn on_limited(self, limited: RateLimited) -> ApiResponse<T> {
        ApiResponse {
            code: -999,
            body: Err(format!("Ip RateLimit Exceed for user {}: {limited}", self.0.user_id)),
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let office = IpAddr::from([203, 0, 113, 7]);
    // User 1 asks three times, then nine colleagues ask once each from the same address.
    for user_id in [1, 1].into_iter().chain(1..=10) {
        let ApiResponse { code, body } = qr_code(QrRequest { user_id }, office).await;
        println!("user {user_id:>2}: {code:>4} {}", body.unwrap_or_else(|refusal| refusal));
    }
}
