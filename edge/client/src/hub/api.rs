//! The calls that commands make: on the status, the rules and the tokens.

use std::time::Duration;

use serde::de::DeserializeOwned;

use super::{Error, Hub, Right};

impl Hub {
    /// `GET /v1/status`, tried again for up to `patience`.
    pub fn status(&self, patience: Duration) -> Result<serde_json::Value, Error> {
        self.persist(patience, || self.get("/v1/status"))
    }

    pub fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T, Error> {
        self.json(|| self.reading(route).call())
    }

    pub fn change_rules<T: DeserializeOwned>(&self, change: &serde_json::Value) -> Result<T, Error> {
        let request = || self.agent.patch(format!("{}/v1/rules", self.base())).content_type("application/json");
        self.json(|| self.bearing(Right::Admin, request()).send(change.to_string()))
    }

    pub fn add_model(&self, file: &[u8]) -> Result<serde_json::Value, Error> {
        self.json(|| self.bearing(Right::Admin, self.agent.post(format!("{}/v1/models", self.base()))).send(file))
    }

    /// One that reads with the admin's token too, if it has that.
    pub fn as_admin(&self) -> Self {
        Self { reads_as_admin: true, ..self.clone() }
    }

    /// `None` from a hub that is older than named tokens.
    pub fn whoami<T: DeserializeOwned>(&self) -> Result<Option<T>, Error> {
        match self.get("/v1/whoami") {
            Err(Error::Refused { cause, .. }) if cause.starts_with("404") => Ok(None),
            answer => answer.map(Some),
        }
    }

    pub fn create_token<T: DeserializeOwned>(&self, wanted: &serde_json::Value) -> Result<T, Error> {
        let request = || self.agent.post(format!("{}/v1/tokens", self.base())).content_type("application/json");
        self.json(|| self.bearing(Right::Admin, request()).send(wanted.to_string()))
    }

    pub fn revoke_token<T: DeserializeOwned>(&self, name: &str) -> Result<T, Error> {
        self.json(|| self.bearing(Right::Admin, self.agent.delete(format!("{}/v1/tokens/{name}", self.base()))).call())
    }
}
