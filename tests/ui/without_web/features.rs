use ratelimit_core::rate_limit;

trait IntoResponse {}
impl IntoResponse for &str {}

trait Responder {}
impl Responder for &str {}

#[rate_limit(limit = "1/s")]
async fn in_axum() -> impl IntoResponse {
    "ok"
}

#[rate_limit(limit = "1/s")]
async fn in_actix() -> impl Responder {
    "ok"
}

// Another framework's trait of the same name needs only a callback.
#[rate_limit(limit = "1/s", callback = |_| "busy")]
async fn elsewhere() -> impl IntoResponse {
    "ok"
}

fn main() {}
