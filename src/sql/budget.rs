//! The budgets of writes and repairs, drawn from DataFusion's memory pool and disk manager.

use std::sync::{Arc, Mutex, PoisonError};

use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{
    MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};
use datafusion::execution::runtime_env::RuntimeEnv;
use permafrost_convert::SampledCsvSize;
use permafrost_core::file::Environment;
use permafrost_core::store::{Budget, Reservation, Scratch};
use permafrost_format::{Error, ErrorExt, ErrorKind, OptionName, Result};

/// Taken before the input runs, or a sort beneath the writer could leave it nothing.
const MOST_FLOOR_BYTES: usize = 256 << 20;

pub(crate) fn environment(context: &TaskContext) -> Result<Environment> {
    let pool = context.memory_pool();
    let limit = limit_of(&**pool);
    let reservation = MemoryConsumer::new("PermafrostWriter").register(pool);
    let floor = limit
        .map(|limit| (limit / 3).min(MOST_FLOOR_BYTES))
        .filter(|&floor| reservation.try_grow(floor).is_ok());
    let account = Arc::new(Mutex::new(Account { reservation, floor: floor.unwrap_or(0), used: 0 }));
    let budget = PoolBudget { account, limit };
    Environment::new(
        Arc::new(budget),
        scratch(&context.runtime_env()),
        context.session_config().target_partitions(),
        Arc::new(SampledCsvSize),
    )
}

pub(crate) fn scratch(runtime: &RuntimeEnv) -> Scratch {
    let disks = &runtime.disk_manager;
    let folder = || disks.temp_dir_paths().into_iter().next().unwrap_or_else(std::env::temp_dir);
    Scratch::new(disks.tmp_files_enabled().then(folder), disks.max_temp_directory_size())
}

pub(super) fn out_of_memory(bytes: usize, purpose: &str) -> Error {
    let message = format!(
        "the memory limit has no room for the {:.1} MB that {purpose} needs; raise it ({})",
        (bytes as f64 / 1e6).max(0.1),
        OptionName("memory_limit")
    );
    Error::new(ErrorKind::OutOfMemory, message)
}

/// What a scan draws on to rebuild damaged bytes. It takes nothing until then.
pub(super) fn repair_budget(runtime: &RuntimeEnv) -> Arc<dyn Budget> {
    Arc::new(RepairBudget(runtime.memory_pool.clone()))
}

struct RepairBudget(Arc<dyn MemoryPool>);

impl Budget for RepairBudget {
    fn memory_limit(&self) -> Option<usize> {
        limit_of(&*self.0)
    }

    fn reserve(&self, bytes: usize) -> Result<Reservation> {
        let reservation = MemoryConsumer::new("PermafrostRepair").register(&self.0);
        let grown = reservation.try_grow(bytes);
        grown.map_err(|error| out_of_memory(bytes, "rebuilding damaged bytes").caused_by(error))?;
        Ok(Box::new(reservation))
    }
}

fn limit_of(pool: &dyn MemoryPool) -> Option<usize> {
    match pool.memory_limit() {
        MemoryLimit::Finite(limit) => Some(limit),
        _ => None,
    }
}

struct PoolBudget {
    account: Arc<Mutex<Account>>,
    limit: Option<usize>,
}

struct Account {
    reservation: MemoryReservation,
    floor: usize,
    used: usize,
}

struct Loan(Arc<Mutex<Account>>, usize);

impl Drop for Loan {
    fn drop(&mut self) {
        let mut account = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        account.used -= self.1;
        account.reservation.resize(account.used.max(account.floor));
    }
}

impl Budget for PoolBudget {
    fn memory_limit(&self) -> Option<usize> {
        self.limit
    }

    fn reserve(&self, bytes: usize) -> Result<Reservation> {
        let mut account = self.account.lock().unwrap_or_else(PoisonError::into_inner);
        let grown = account.reservation.try_resize((account.used + bytes).max(account.floor));
        grown.map_err(|error| out_of_memory(bytes, "writing an archive").caused_by(error))?;
        account.used += bytes;
        Ok(Box::new(Loan(self.account.clone(), bytes)))
    }
}
