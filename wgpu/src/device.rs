//! Opening a device, hearing of its errors, and its queue.

use std::ptr;
use std::sync::Arc;

use wgc::command::CommandBuffer;
use wgc::device::queue::Queue;
use wgc::instance::Adapter;
use wgt::error::Error;

use crate::adapter::features_named;
use crate::handle::Handle;
use crate::header::{
    CallbackInfo, DeviceDescriptor, ERROR, Future, Limits, List, SUCCESS, StringView, Userdata,
};

type Report = dyn Fn(u32, &str) + Send + Sync;

/// wgpu's device does not keep its queue alive.
pub struct Device {
    pub core: Arc<wgc::device::Device>,
    queue: Arc<Queue>,
    /// Tells the caller of an error, by its type in webgpu.h.
    pub report: Arc<Report>,
}

pub const VALIDATION: u32 = 2;

impl Drop for Device {
    /// Buffers may outlive it, and what the callback was given.
    fn drop(&mut self) {
        self.core.set_device_lost_closure(Box::new(|_, _| {}));
    }
}

/// Calls back once: with ERROR if it is dropped unanswered, as a lost device or a panic may do.
pub struct Answer<F: FnMut(u32)> {
    call: F,
    status: u32,
}

impl<F: FnMut(u32)> Answer<F> {
    pub fn new(call: F) -> Self {
        Self { call, status: ERROR }
    }

    pub fn give(mut self, succeeded: bool) {
        self.status = if succeeded { SUCCESS } else { ERROR };
    }
}

impl<F: FnMut(u32)> Drop for Answer<F> {
    fn drop(&mut self) {
        (self.call)(self.status);
    }
}

/// With none wanted, WebGPU's defaults. Those that compute does not meet stay the adapter's.
fn limits_for(adapter: &Adapter, wanted: Option<&Limits>) -> wgt::Limits {
    let Some(wanted) = wanted else {
        return wgt::Limits::default().or_worse_values_from(&adapter.limits());
    };
    wgt::Limits {
        max_storage_buffers_per_shader_stage: wanted.storage_buffers,
        max_storage_buffer_binding_size: wanted.storage_binding_size,
        max_buffer_size: wanted.buffer_size,
        max_compute_workgroup_storage_size: wanted.workgroup_storage_size,
        max_compute_invocations_per_workgroup: wanted.workgroup_invocations,
        max_compute_workgroup_size_x: wanted.workgroup_size_x,
        ..adapter.limits()
    }
}

fn open(adapter: &Arc<Adapter>, wanted: &DeviceDescriptor) -> Result<Device, String> {
    let mut features = adapter.features() & wgt::Features::PIPELINE_CACHE;
    for &name in wanted.features.items() {
        features |= features_named(name).ok_or("a feature is unknown")?;
    }
    let descriptor = wgt::DeviceDescriptor {
        required_features: features,
        required_limits: limits_for(adapter, wanted.limits),
        // SAFETY: that is for matrices, which the provider checks on the device before it uses them.
        experimental_features: unsafe { wgt::ExperimentalFeatures::enabled() },
        // The provider pools buffers itself, so large blocks would mostly stand empty.
        memory_hints: wgt::MemoryHints::MemoryUsage,
        ..Default::default()
    };
    #[cfg(not(target_vendor = "apple"))]
    let opened = crate::vulkan::open_for_compute(adapter, &descriptor);
    #[cfg(target_vendor = "apple")]
    let opened = None;
    let opened = opened.map_or_else(|| adapter.request_device(&descriptor), Ok);
    let (core, queue) = opened.map_err(|error| error.to_string())?;

    let (on_loss, [first, second]) = (wanted.on_loss.callback, wanted.on_loss.userdata);
    core.set_device_lost_closure(Box::new(move |_, message| {
        const UNKNOWN: u32 = 1;
        on_loss(ptr::null(), UNKNOWN, (&message).into(), first, second);
    }));
    let (on_error, [first, second]) = (wanted.on_error.callback, wanted.on_error.userdata);
    let report = Arc::new(move |error_type, message: &str| {
        on_error(ptr::null(), error_type, message.into(), first, second);
    });
    let report_uncaptured = report.clone();
    core.on_uncaptured_error(Arc::new(move |error| {
        let error_type = match error {
            Error::Validation { .. } => VALIDATION,
            Error::OutOfMemory { .. } => 3,
            Error::Internal { .. } => 4,
        };
        report_uncaptured(error_type, &error.to_string());
    }));
    Ok(Device { core, queue, report })
}

releases! { wgpuDeviceRelease: Device, wgpuQueueRelease: Queue }

export! {
    fn wgpuAdapterRequestDevice(
        adapter: Handle<Adapter>,
        descriptor: &DeviceDescriptor,
        info: CallbackInfo<extern "C" fn(u32, Handle<Device>, StringView, Userdata, Userdata)>,
    ) -> Future {
        let opened = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            open(&adapter.share(), descriptor)
        }));
        let (status, device, message) = match opened.unwrap_or(Err("wgpu gave up".into())) {
            Ok(device) => (SUCCESS, Arc::new(device).into(), String::new()),
            Err(message) => (ERROR, Handle::default(), message),
        };
        (info.callback)(status, device, (&message).into(), info.userdata[0], info.userdata[1]);
        Future::default()
    }

    fn wgpuDevicePoll(device: Handle<Device>) -> u32 {
        device.core.poll(wgt::PollType::Poll).is_ok().into()
    }

    fn wgpuDeviceGetQueue(device: Handle<Device>) -> Handle<Queue> {
        device.queue.clone().into()
    }

    fn wgpuQueueSubmit(queue: Handle<Queue>, count: usize, commands: *const Handle<CommandBuffer>) {
        queue.submit(&List(count, commands).items().iter().map(Handle::share).collect::<Vec<_>>());
    }

    fn wgpuQueueOnSubmittedWorkDone(
        queue: Handle<Queue>,
        info: CallbackInfo<extern "C" fn(u32, Userdata, Userdata)>,
    ) -> Future {
        let (callback, [first, second]) = (info.callback, info.userdata);
        let answer = Answer::new(move |status| callback(status, first, second));
        queue.on_submitted_work_done(Box::new(|| answer.give(true)));
        Future::default()
    }

    fn wgpuQueueGetTimestampPeriod(queue: Handle<Queue>) -> f32 {
        queue.get_timestamp_period()
    }
}
