//! Runs any model through the LiteRT library, which is loaded when the first one needs it.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use edgefirst_tflite::litert::{CompiledModel, Environment, HwAccelerators, Model, Options, TensorBuffer};
use edgefirst_tflite::{Library, error::Result};

use crate::attack::KINDS;
use crate::shape::Shape;

/// A loaded library. It is never unloaded, since it may have left threads and exit handlers behind.
#[derive(Clone, Copy)]
pub(crate) struct Runtime {
    library: &'static Library,
    environment: &'static Environment<'static>,
}

impl Runtime {
    pub(crate) fn load(path: &Path) -> Result<Self> {
        static LOADED: Mutex<Vec<(PathBuf, Runtime)>> = Mutex::new(Vec::new());
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, runtime)) = loaded.iter().find(|(known, _)| known == path) {
            return Ok(*runtime);
        }
        let library = Box::leak(Box::new(Library::from_path(path)?));
        let runtime = Self { library, environment: Box::leak(Box::new(Environment::new(library)?)) };
        loaded.push((path.to_owned(), runtime));
        Ok(runtime)
    }
}

/// Copies of a compiled model, each of which serves one thread at a time.
pub(crate) struct Pool {
    instances: Vec<Mutex<Instance>>,
    next_to_wait_for: AtomicUsize,
}

impl Pool {
    const MAX_INSTANCES: usize = 16;

    pub(crate) fn new(runtime: Runtime, file: &[u8], shape: Shape) -> Result<Self> {
        // LiteRT does not promise that two threads may compile in one environment.
        static COMPILING: Mutex<()> = Mutex::new(());
        let _alone = COMPILING.lock().unwrap_or_else(PoisonError::into_inner);
        let count = std::thread::available_parallelism().map_or(1, usize::from).min(Self::MAX_INSTANCES);
        let instances = (0..count).map(|_| Instance::compile(runtime, file, shape).map(Mutex::new));
        Ok(Self { instances: instances.collect::<Result<_>>()?, next_to_wait_for: AtomicUsize::new(0) })
    }

    /// Every gram must be below the number of inputs.
    pub(crate) fn predict(&self, grams: &[u16]) -> Option<[f32; KINDS]> {
        let free = self.instances.iter().find_map(|instance| instance.try_lock().ok());
        let mut instance = free.unwrap_or_else(|| {
            let index = self.next_to_wait_for.fetch_add(1, Ordering::Relaxed) % self.instances.len();
            self.instances[index].lock().unwrap_or_else(PoisonError::into_inner)
        });
        instance.with_dependent_mut(|_, compiled| compiled.run(grams)).ok()
    }
}

self_cell::self_cell!(
    struct Instance {
        owner: Model<'static>,
        #[not_covariant]
        dependent: Compiled,
    }
);

impl Instance {
    fn compile(runtime: Runtime, file: &[u8], shape: Shape) -> Result<Self> {
        let options = Options::new(runtime.library)?.hardware_accelerators(HwAccelerators::CPU)?;
        Self::try_new(Model::from_buffer(runtime.environment, file)?, |model| {
            let model = CompiledModel::create(runtime.environment, model, &options)?;
            let input = [model.create_input_buffer(0, 0)?];
            let output = [model.create_output_buffer(0, 0)?];
            let mut compiled =
                Compiled { input, output, model, counts: vec![[0; 4]; shape.inputs()], kinds: shape.kinds() };
            // An operator that LiteRT lacks may come to light only now.
            compiled.run(&[])?;
            Ok(compiled)
        })
    }
}

struct Compiled<'a> {
    input: [TensorBuffer<'a>; 1],
    output: [TensorBuffer<'a>; 1],
    model: CompiledModel<'a>,
    /// The dense input, as the bytes of floats. It is all zeros between runs.
    counts: Vec<[u8; 4]>,
    kinds: usize,
}

impl Compiled<'_> {
    fn run(&mut self, grams: &[u16]) -> Result<[f32; KINDS]> {
        for &gram in grams {
            let count = &mut self.counts[usize::from(gram)];
            *count = (f32::from_ne_bytes(*count) + 1.0).to_ne_bytes();
        }
        let written = self.input[0].write_bytes(self.counts.as_flattened());
        grams.iter().for_each(|&gram| self.counts[usize::from(gram)] = [0; 4]);
        written?;
        self.model.run_default(&mut self.input, &mut self.output)?;
        let mut chances = [[0; 4]; KINDS];
        self.output[0].read_bytes_into(chances[..self.kinds].as_flattened_mut())?;
        Ok(chances.map(f32::from_ne_bytes))
    }
}
