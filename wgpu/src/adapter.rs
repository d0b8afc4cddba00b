//! Finding adapters, and what each can do.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use wgc::instance::{Adapter, Instance};
use wgt::{
    Backend, Backends, CooperativeScalarType, DeviceType, Dx12Compiler, Features, InstanceFlags,
};

use crate::handle::Handle;
use crate::header::{AdapterInfo, Limits, SUCCESS, StringView, Userdata};

#[repr(C)]
#[derive(Default)]
pub struct MatrixShape {
    side: u32,
    lanes: u32,
}

/// wgpu's features for one of webgpu.h's names.
pub fn features_named(name: u32) -> Option<Features> {
    match name {
        3 => Some(Features::TIMESTAMP_QUERY),
        0x30001 => Some(Features::SUBGROUP),
        0x30002 => Some(Features::EXPERIMENTAL_COOPERATIVE_MATRIX | Features::SHADER_F16),
        _ => None,
    }
}

fn matrix_shape(adapter: &Adapter) -> Option<MatrixShape> {
    let info = adapter.get_info();
    // The kernels must know a subgroup's size, and load from vectors, which only SPIR-V allows.
    if info.backend != Backend::Vulkan || info.subgroup_min_size != info.subgroup_max_size {
        return None;
    }
    let sides = adapter.cooperative_matrix_properties().into_iter().filter_map(|shape| {
        let is_square = shape.m_size == shape.n_size && shape.m_size == shape.k_size;
        let types = (CooperativeScalarType::F16, CooperativeScalarType::F32);
        (is_square && (shape.ab_type, shape.cr_type) == types).then_some(shape.m_size)
    });
    Some(MatrixShape { side: sides.max()?, lanes: info.subgroup_max_size })
}

fn new_instance(backends: Backends, compiler: Dx12Compiler, flags: InstanceFlags) -> Arc<Instance> {
    let mut descriptor = wgt::InstanceDescriptor::new_without_display_handle();
    descriptor.backends = backends;
    descriptor.flags = flags | InstanceFlags::DISCARD_HAL_LABELS;
    descriptor.backend_options.dx12.shader_compiler = compiler;
    Instance::new("sanderling", descriptor, None)
}

/// On Windows they start in Direct3D's order, which DirectML's `device_id` counts.
fn adapters_of(instance: &Arc<Instance>) -> Vec<Arc<Adapter>> {
    let (mut listed, mut others): (Vec<_>, Vec<_>) = instance
        .enumerate_adapters(Backends::PRIMARY, false)
        .into_iter()
        .partition(|adapter| adapter.get_info().backend == Backend::Dx12);
    if cfg!(windows) && listed.is_empty() {
        // Without DXC there is only FXC. Its optimiser miscompiles index arithmetic, as in a
        // transpose of 8 columns, and DEBUG turns that off. So a GPU is better reached by Vulkan.
        let plain = new_instance(Backends::DX12, Dx12Compiler::Fxc, InstanceFlags::DEBUG);
        let model = |adapter: &Adapter| (adapter.get_info().vendor, adapter.get_info().device);
        for adapter in plain.enumerate_adapters(Backends::DX12, false) {
            let twin = others.iter().position(|other| model(other) == model(&adapter));
            listed.push(twin.map_or(adapter, |place| others.remove(place)));
        }
    }
    listed.append(&mut others);
    listed
}

releases! { wgpuAdapterRelease: Adapter }

export! {
    fn wgpuCreateInstance(_descriptor: *const c_void) -> Handle<Instance> {
        new_instance(Backends::PRIMARY, Dx12Compiler::default_dynamic_dxc(), InstanceFlags::empty()).into()
    }

    // Outside a device, nothing is ever left to call back later.
    fn wgpuInstanceProcessEvents(_instance: Handle<Instance>) {}

    fn wgpuInstanceForEachAdapter(
        instance: Handle<Instance>,
        take: extern "C" fn(Handle<Adapter>, Userdata),
        userdata: Userdata,
    ) {
        for adapter in adapters_of(&instance.share()) {
            take(adapter.into(), userdata);
        }
    }

    fn wgpuAdapterGetInfo(adapter: Handle<Adapter>, info: &mut AdapterInfo) -> u32 {
        let found = adapter.get_info();
        let names = [found.driver, String::new(), found.name, found.driver_info];
        info.names = names.map(|name| StringView::from(&*Box::leak(name.into_boxed_str())));
        info.backend = match found.backend {
            Backend::Dx12 => 4,
            Backend::Metal => 5,
            _ => 6,
        };
        info.adapter_type = match found.device_type {
            DeviceType::DiscreteGpu => 1,
            DeviceType::IntegratedGpu => 2,
            DeviceType::Cpu => 3,
            _ => 4,
        };
        (info.vendor_id, info.device_id) = (found.vendor, found.device);
        SUCCESS
    }

    fn wgpuAdapterInfoFreeMembers(info: AdapterInfo) {
        for name in info.names.iter().filter(|name| name.length > 0) {
            let bytes = ptr::slice_from_raw_parts_mut(name.data.cast_mut(), name.length);
            // SAFETY: `wgpuAdapterGetInfo` leaked it.
            drop(unsafe { Box::from_raw(bytes) });
        }
    }

    fn wgpuAdapterGetLimits(adapter: Handle<Adapter>, limits: &mut Limits) -> u32 {
        let offered = adapter.limits();
        limits.storage_buffers = offered.max_storage_buffers_per_shader_stage;
        limits.storage_binding_size = offered.max_storage_buffer_binding_size;
        limits.buffer_size = offered.max_buffer_size;
        limits.workgroup_storage_size = offered.max_compute_workgroup_storage_size;
        limits.workgroup_invocations = offered.max_compute_invocations_per_workgroup;
        limits.workgroup_size_x = offered.max_compute_workgroup_size_x;
        SUCCESS
    }

    fn wgpuAdapterHasFeature(adapter: Handle<Adapter>, name: u32) -> u32 {
        features_named(name).is_some_and(|wanted| adapter.features().contains(wanted)).into()
    }

    fn wgpuAdapterGetMatrixShape(adapter: Handle<Adapter>) -> MatrixShape {
        matrix_shape(&adapter).unwrap_or_default()
    }
}
