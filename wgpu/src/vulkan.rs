//! A Vulkan queue that only computes. On one that can also draw, which is what wgpu would take, an
//! NVIDIA core keeps half of its workgroup memory back.

use std::sync::Arc;

use wgc::device::queue::Queue;
use wgc::device::{Device, DeviceDescriptor};
use wgc::instance::Adapter;

/// None if the adapter has no such queue, or does not open on it.
pub fn open_for_compute(
    adapter: &Arc<Adapter>,
    descriptor: &DeviceDescriptor,
) -> Option<(Arc<Device>, Arc<Queue>)> {
    const GRAPHICS: u32 = 1;
    const COMPUTE: u32 = 2;
    const TIMESTAMP_BITS: u32 = 36;
    let mut descriptor = descriptor.clone();
    adapter.validate_device_descriptor(&mut descriptor).ok()?;
    // SAFETY: no handle is destroyed here, and the device is made from this adapter and descriptor.
    unsafe {
        let raw = adapter.clone().as_hal::<wgc::api::Vulkan>()?;
        let instance = raw.shared_instance().raw_instance();
        let families =
            instance.get_physical_device_queue_family_properties(raw.raw_physical_device());
        let family = families.iter().position(|family| {
            family.queue_flags.as_raw() & (GRAPHICS | COMPUTE) == COMPUTE
                && family.timestamp_valid_bits >= TIMESTAMP_BITS
        })?;
        let device = raw.open_with_callback(
            descriptor.required_features,
            &descriptor.required_limits,
            &descriptor.memory_hints,
            Some(Box::new(|wanted| {
                wanted.queue_create_infos[0].queue_family_index = family as u32
            })),
        );
        adapter.create_device_and_queue_from_hal(device.ok()?.into(), &descriptor).ok()
    }
}
