//! Passes a case's commands to the client under test.

use std::{env, process::Stdio};

use anyhow::{Context, Result};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
};

use crate::{REPOSITORY, rust_driver::RustDriver};

pub enum Driver {
    Rust(RustDriver),
    Program(Box<Child>, Lines<BufReader<ChildStdout>>),
}

impl Driver {
    pub fn start() -> Result<Self> {
        let Ok(command) = env::var("LEASEQ_DRIVER") else {
            return Ok(Self::Rust(RustDriver::default()));
        };
        let mut words = command.split_whitespace();
        let mut child = Command::new(words.next().context("LEASEQ_DRIVER is empty")?)
            .args(words)
            .current_dir(REPOSITORY)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("cannot run {command}"))?;
        let answers = BufReader::new(child.stdout.take().unwrap()).lines();
        Ok(Self::Program(Box::new(child), answers))
    }

    pub async fn tell(&mut self, command: Value) -> Result<Value> {
        match self {
            Self::Rust(driver) => driver.obey(command).await,
            Self::Program(child, answers) => {
                child.stdin.as_mut().unwrap().write_all(format!("{command}\n").as_bytes()).await?;
                let answer = answers.next_line().await?.context("the driver has ended")?;
                Ok(serde_json::from_str(&answer)?)
            }
        }
    }
}
