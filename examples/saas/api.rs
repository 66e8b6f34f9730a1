//! One replica. A customer's plan chooses the tier of both its rules.

use std::collections::HashSet;
use std::sync::{Arc, RwLock};

use axum::Router;
use axum::extract::{FromRequestParts, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::routing::{get, post};
use ratelimit_core::{Limiter, RateLimitHeadersLayer, RateLimited, rate_limit};

/// Each API key and its organisation.
const KEYS: [(&str, &str); 3] = [("acme-1", "acme"), ("acme-2", "acme"), ("globex-1", "globex")];

/// Stands in for the database that the replicas share.
#[derive(Default)]
pub struct Customers {
    on_pro: RwLock<HashSet<&'static str>>,
}

#[derive(Clone)]
struct Replica {
    limiter: Limiter,
    customers: Arc<Customers>,
}

pub fn router(limiter: Limiter, customers: Arc<Customers>) -> Router {
    let routes = Router::new().route("/report", get(report)).route("/upgrade", post(upgrade));
    routes.layer(RateLimitHeadersLayer).with_state(Replica { limiter, customers })
}

#[rate_limit(key = "api_key:{caller.key}", tier = caller.plan, limiter = &replica.limiter)]
#[rate_limit(key = "organisation:{caller.organisation}", tier = caller.plan)]
async fn report(State(replica): State<Replica>, caller: Caller) -> Result<String, RateLimited> {
    Ok(format!("A report for {}, on the {} plan\n", caller.organisation, caller.plan))
}

/// The limiter needs no telling: the next call names another tier, and finds the same counts.
async fn upgrade(State(replica): State<Replica>, caller: Caller) {
    replica.customers.on_pro.write().unwrap().insert(caller.organisation);
}

struct Caller {
    key: &'static str,
    organisation: &'static str,
    plan: &'static str,
}

impl FromRequestParts<Replica> for Caller {
    type Rejection = StatusCode;

    async fn from_request_parts(parts: &mut Parts, replica: &Replica) -> Result<Self, StatusCode> {
        let given = parts.headers.get("x-api-key").ok_or(StatusCode::UNAUTHORIZED)?;
        let (key, organisation) =
            *KEYS.iter().find(|(key, _)| given == key).ok_or(StatusCode::UNAUTHORIZED)?;
        let is_pro = replica.customers.on_pro.read().unwrap().contains(organisation);
        Ok(Self { key, organisation, plan: if is_pro { "pro" } else { "free" } })
    }
}
