//! The client's settings that are the same for every host.

use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, TargetSessionAttrs};

use super::parameters::{Parameters, system_user};

// libpq waits without end, and for hours on a silent connection. A job has to notice, and retry.
const CONNECT_TIMEOUT_SECS: u32 = 10;
const KEEPALIVES_IDLE_SECS: u32 = 30;
const KEEPALIVES_INTERVAL_SECS: u32 = 10;
const KEEPALIVES_COUNT: u32 = 3;

pub fn from_parameters(parameters: &Parameters) -> Result<Config, String> {
    let user = parameters.get("user").map(str::to_owned).or_else(system_user);
    let user = user.ok_or("this account has no name, so `url` or `PGUSER` must give a user")?;
    let name = parameters.get("application_name").or(parameters.get("fallback_application_name"));
    let mut config = Config::new();
    config.dbname(parameters.get("dbname").unwrap_or(&user)).user(&user);
    config.application_name(name.unwrap_or("wasmill"));
    if let Some(options) = parameters.get("options") {
        config.options(options);
    }

    let positive = |name, default| -> Result<Option<u32>, String> {
        Ok(Some(parameters.number(name)?.unwrap_or(default)).filter(|&number| number > 0))
    };
    if let Some(secs) = positive("connect_timeout", CONNECT_TIMEOUT_SECS)? {
        config.connect_timeout(Duration::from_secs(secs.into()));
    }
    if let Some(millis) = positive("tcp_user_timeout", 0)? {
        config.tcp_user_timeout(Duration::from_millis(millis.into()));
    }
    config.keepalives(positive("keepalives", 1)?.is_some());
    if let Some(secs) = positive("keepalives_idle", KEEPALIVES_IDLE_SECS)? {
        config.keepalives_idle(Duration::from_secs(secs.into()));
    }
    if let Some(secs) = positive("keepalives_interval", KEEPALIVES_INTERVAL_SECS)? {
        config.keepalives_interval(Duration::from_secs(secs.into()));
    }
    if let Some(count) = positive("keepalives_count", KEEPALIVES_COUNT)? {
        config.keepalives_retries(count);
    }

    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    if let Some(binding) = parameters.choice("channel_binding", &bindings)? {
        config.channel_binding(binding);
    }
    let sessions = [
        ("any", TargetSessionAttrs::Any),
        ("read-write", TargetSessionAttrs::ReadWrite),
        ("read-only", TargetSessionAttrs::ReadOnly),
    ];
    if let Some(session) = parameters.choice("target_session_attrs", &sessions)? {
        config.target_session_attrs(session);
    }
    // These values ask for nothing but what the client does anyway.
    parameters.choice("gssencmode", &[("disable", ()), ("prefer", ())])?;
    parameters.choice("client_encoding", &[("UTF8", ()), ("UTF-8", ()), ("auto", ())])?;
    Ok(config)
}
