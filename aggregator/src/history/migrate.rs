use std::time::Duration;

use super::{ClickHouse, Error};

/// In order. A released file never changes, and each of its statements is safe to run again, so that migrations need
/// no lock: two that run at once, or one that was cut short, leave the same tables.
const MIGRATIONS: &[&str] = &[
    include_str!("../../../migrations/0001_signals.sql"),
    include_str!("../../../migrations/0002_minutes.sql"),
    include_str!("../../../migrations/0003_agents.sql"),
];

const BOOKKEEPING: &str = "CREATE DATABASE IF NOT EXISTS whorl;
CREATE TABLE IF NOT EXISTS whorl.migrations (version UInt32, applied DateTime('UTC') DEFAULT now())
ENGINE = ReplacingMergeTree ORDER BY version;
";

/// The server may refuse a statement while another client is running the same one.
const ATTEMPTS: u32 = 3;
const PAUSE: Duration = Duration::from_millis(300);

impl ClickHouse {
    /// Brings the database `whorl` up to date, and says how many migrations that took. If none is due it only reads.
    pub async fn migrate(&self) -> Result<u32, Error> {
        let known = MIGRATIONS.len() as u32;
        let found = self.version().await?;
        if found > known {
            return Err(Error::Newer { found, known });
        }
        if found == 0 {
            self.execute(BOOKKEEPING).await?;
        }
        for (version, script) in (1..).zip(MIGRATIONS).skip(found as usize) {
            self.execute(script).await?;
            self.execute(&format!("INSERT INTO whorl.migrations (version) VALUES ({version})")).await?;
        }
        Ok(known - found)
    }

    async fn version(&self) -> Result<u32, Error> {
        let exists = "SELECT count() FROM system.tables WHERE database = 'whorl' AND name = 'migrations'";
        if self.exchange(self.client.query(exists).fetch_one::<u64>()).await? == 0 {
            return Ok(0);
        }
        self.exchange(self.client.query("SELECT max(version) FROM whorl.migrations").fetch_one()).await
    }

    /// Runs statements that each end with a semicolon at the end of a line.
    async fn execute(&self, script: &str) -> Result<(), Error> {
        for statement in script.split_terminator(";\n") {
            let mut attempt = 1;
            while let Err(error) = self.exchange(self.client.query_raw(statement).execute()).await {
                if attempt == ATTEMPTS {
                    return Err(error);
                }
                attempt += 1;
                tokio::time::sleep(PAUSE).await;
            }
        }
        Ok(())
    }
}
