//! Connecting as `psql` does: by a URL, the environment and the password file.

use std::collections::HashMap;
use std::env;
use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use permafrost_format::{Error, ErrorExt, Result};
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{failure, tls};

const DEFAULT_PORT: u16 = 5432;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// The driver knows none of these, and each has a variable such as `PGSSLMODE`.
const OWN_PARAMETERS: [&str; 5] = ["sslmode", "sslrootcert", "sslcert", "sslkey", "passfile"];
/// Every value is printed in full, and no limit of the server's ends a long run. The time zone and
/// the order of dates stay, so that a condition means what it does in `psql`.
pub(super) const SETTINGS: &str = "SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres; \
    SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex; SET LOCAL xmloption = content; \
    SET LOCAL array_nulls = on; SET LOCAL statement_timeout = 0; \
    SET LOCAL idle_in_transaction_session_timeout = 0";

/// Dropping it stops the statement that is running, and so rolls back at once.
pub(super) struct Connection {
    pub client: Client,
    tls: MakeRustlsConnect,
    /// The hosts and ports.
    pub place: String,
    pub is_busy: bool,
}

impl Connection {
    pub(super) async fn open(url: &str) -> Result<Self> {
        let (mut config, own) = parse(url)?;
        fill_from_environment(&mut config, own.get("passfile"));
        let mode = own.get("sslmode").map_or("prefer", String::as_str);
        let is_local = config.get_hosts().iter().all(|host| !matches!(host, Host::Tcp(_)));
        config.ssl_mode(match mode {
            "disable" => SslMode::Disable,
            "allow" | "prefer" => SslMode::Prefer,
            "require" | "verify-ca" | "verify-full" if is_local => SslMode::Disable,
            "require" | "verify-ca" | "verify-full" => SslMode::Require,
            _ => {
                return Err(Error::option(
                    "sslmode must be disable, allow, prefer, require, verify-ca or verify-full",
                ));
            }
        });
        let tls = tls::connector(mode, &own)?;
        let (client, traffic) = match config.connect(tls.clone()).await {
            // A server may offer TLS, and still let this user in only without it.
            Err(error)
                if config.get_ssl_mode() == SslMode::Prefer && may_work_without_tls(&error) =>
            {
                config.ssl_mode(SslMode::Disable).connect(tls.clone()).await.map_err(|_| error)
            }
            outcome => outcome,
        }
        .map_err(failure)?;
        tokio::spawn(traffic);
        let place = format!("{:?}{:?}", config.get_hosts(), config.get_ports());
        Ok(Self { client, tls, place, is_busy: false })
    }

    pub(super) async fn execute(&self, statements: &str) -> Result<()> {
        self.client.batch_execute(statements).await.map_err(failure)
    }

    /// The first column of each row, but for NULLs.
    pub(super) async fn texts(
        &self,
        query: &str,
        parameters: &[&(dyn ToSql + Sync)],
    ) -> Result<Vec<String>> {
        let rows = self.client.query(query, parameters).await.map_err(failure)?;
        rows.iter()
            .filter_map(|row| row.try_get::<_, Option<String>>(0).map_err(failure).transpose())
            .collect()
    }

    pub(super) async fn text(
        &self,
        query: &str,
        parameters: &[&(dyn ToSql + Sync)],
    ) -> Result<Option<String>> {
        Ok(self.texts(query, parameters).await?.pop())
    }

    /// The quoted name of a table, with its schema. `name` is taken as it is written, and then as SQL would.
    pub(super) async fn find_table(&self, name: &str) -> Result<Option<String>> {
        let named = |class: &str| {
            format!(
                "SELECT format('%I.%I', nspname, relname) FROM pg_catalog.pg_class class \
                 JOIN pg_catalog.pg_namespace space ON space.oid = relnamespace WHERE {class}"
            )
        };
        let literal =
            named("class.oid = to_regclass(quote_ident($1)) OR nspname || '.' || relname = $1");
        match self.text(&literal, &[&name]).await? {
            None => {
                Ok(self.text(&named("class.oid = to_regclass($1)"), &[&name]).await.unwrap_or(None))
            }
            found => Ok(found),
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if let Some(runtime) = tokio::runtime::Handle::try_current().ok().filter(|_| self.is_busy) {
            let (token, tls) = (self.client.cancel_token(), self.tls.clone());
            runtime.spawn(async move { token.cancel_query(tls).await });
        }
    }
}

fn may_work_without_tls(error: &tokio_postgres::Error) -> bool {
    error.code().map_or_else(|| error.to_string().contains("TLS"), |code| code.code() == "28000")
}

fn parse(url: &str) -> Result<(Config, HashMap<&'static str, String>)> {
    let rest = url.split_once(':').and_then(|(_, rest)| rest.strip_prefix("//"));
    let rest = rest.ok_or_else(|| Error::option("a URL must start with postgres://"))?;
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    let in_environment =
        |name: &'static str| Some((name, env::var(format!("PG{}", name.to_uppercase())).ok()?));
    let (mut own, mut others) =
        (HashMap::from_iter(OWN_PARAMETERS.into_iter().filter_map(in_environment)), Vec::new());
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        match OWN_PARAMETERS.into_iter().find(|known| *known == name) {
            Some(name) => {
                _ = own.insert(name, percent_decode_str(value).decode_utf8_lossy().into_owned())
            }
            None => others.push(pair),
        }
    }
    // The driver's message, or a host that is the end of a password, would show it.
    let login = place.split_once('@').filter(|(login, _)| !login.contains(['/', '&', ';', ' ']));
    let after_login = login.map_or(place, |(_, rest)| rest);
    let config = format!("postgres://{place}?{}", others.join("&")).parse().ok();
    let config = config.filter(|_| place.matches('@').count() < 2 && !after_login.contains("password=")).ok_or_else(|| {
        Error::option("this URL has an unknown parameter, or a mark such as @, / or ? that must be written %40, %2F or %3F")
    })?;
    Ok((config, own))
}

fn fill_from_environment(config: &mut Config, password_file: Option<&String>) {
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        config.host(variable("PGHOST").unwrap_or_else(|| "localhost".to_owned()));
    }
    if config.get_ports().is_empty() {
        config.port(variable("PGPORT").and_then(|port| port.parse().ok()).unwrap_or(DEFAULT_PORT));
    }
    if let Some(user) =
        variable("PGUSER").or_else(|| variable("USER")).filter(|_| config.get_user().is_none())
    {
        config.user(user);
    }
    if let Some(name) = variable("PGDATABASE").filter(|_| config.get_dbname().is_none()) {
        config.dbname(name);
    }
    if config.get_password().is_none()
        && let Some(password) =
            variable("PGPASSWORD").or_else(|| filed_password(config, password_file))
    {
        config.password(password);
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    if config.get_application_name().is_none() {
        config.application_name("permafrost");
    }
}

fn filed_password(config: &Config, file: Option<&String>) -> Option<String> {
    let file = file.map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".pgpass")))?;
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&file.metadata().ok()?) & 0o077 != 0 {
        log::warn!(
            "{} is not read, since others can read it; give it the mode 600",
            file.display()
        );
        return None;
    }
    let host = if let Host::Tcp(name) = config.get_hosts().first()? { name } else { "localhost" };
    let (port, user) =
        (config.get_ports().first()?.to_string(), config.get_user().unwrap_or_default());
    password_in(
        &std::fs::read_to_string(file).ok()?,
        [host, &port, config.get_dbname().unwrap_or(user), user],
    )
}

/// That of the first line for this host, port, database and user.
fn password_in(file: &str, wanted: [&str; 4]) -> Option<String> {
    file.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let (mut fields, mut characters) = (vec![String::new()], line.chars());
        while let Some(character) = characters.next() {
            match character {
                ':' => fields.push(String::new()),
                '\\' => fields.last_mut()?.extend(characters.next()),
                other => fields.last_mut()?.push(other),
            }
        }
        let matches =
            fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
        fields.into_iter().nth(wanted.len()).filter(|_| matches)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_matching_line_gives_the_password() {
        let file = "#h:*:*:*:no\nh:5432:other:*:no\n*:5432:shop:app:a\\:b\\\\\n*:*:*:*:no";
        assert_eq!(password_in(file, ["h", "5432", "shop", "app"]).as_deref(), Some("a:b\\"));
    }
}
