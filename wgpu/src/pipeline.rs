//! Shaders, pipelines, and the buffers that are bound to them.

use std::borrow::Cow;
use std::sync::Arc;

use wgc::binding_model::{self as binding, BindGroup, BindGroupLayout, PipelineLayout};
use wgc::pipeline::{self, ComputePipeline, PipelineCache, ShaderModule};

use crate::device::{Device, VALIDATION};
use crate::handle::Handle;
use crate::header::{
    BindGroupDescriptor, BindGroupLayoutEntry, ComputePipelineDescriptor, LayoutDescriptor,
    ShaderSourceWgsl, Start,
};

fn layout_entry(entry: &BindGroupLayoutEntry) -> wgt::BindGroupLayoutEntry {
    const UNIFORM: u32 = 2;
    const READ_ONLY: u32 = 4;
    let ty = match entry.buffer.binding_type {
        UNIFORM => wgt::BufferBindingType::Uniform,
        storage => wgt::BufferBindingType::Storage { read_only: storage == READ_ONLY },
    };
    wgt::BindGroupLayoutEntry {
        binding: entry.binding,
        visibility: wgt::ShaderStages::COMPUTE,
        ty: wgt::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
        count: None,
    }
}

/// None if the driver has no caches, or `earlier` is another driver's.
fn open_cache(device: &Device, earlier: Option<&[u8]>) -> Option<Arc<PipelineCache>> {
    let data = earlier.map(Cow::Borrowed);
    let descriptor = pipeline::PipelineCacheDescriptor { label: None, data, fallback: false };
    // SAFETY: the caller vouches that it is what `get_data` gave.
    let (cache, error) = unsafe { device.core.create_pipeline_cache(&descriptor) };
    error.is_none().then_some(cache)
}

releases! {
    wgpuBindGroupLayoutRelease: BindGroupLayout,
    wgpuBindGroupRelease: BindGroup,
    wgpuComputePipelineRelease: ComputePipeline,
    wgpuPipelineLayoutRelease: PipelineLayout,
    wgpuShaderModuleRelease: ShaderModule,
}

export! {
    fn wgpuDeviceCreateBindGroupLayout(
        device: Handle<Device>,
        wanted: &LayoutDescriptor<BindGroupLayoutEntry>,
    ) -> Handle<BindGroupLayout> {
        let entries = wanted.list.items().iter().map(layout_entry).collect();
        let descriptor = binding::BindGroupLayoutDescriptor { label: None, entries };
        device.core.create_bind_group_layout(&descriptor).into()
    }

    fn wgpuDeviceCreatePipelineLayout(
        device: Handle<Device>,
        wanted: &LayoutDescriptor<Handle<BindGroupLayout>>,
    ) -> Handle<PipelineLayout> {
        let layouts = wanted.list.items().iter().map(|layout| Some(layout.share()));
        let descriptor = binding::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: layouts.collect(),
            immediate_size: 0,
        };
        device.core.create_pipeline_layout(&descriptor).into()
    }

    fn wgpuDeviceCreateShaderModule(
        device: Handle<Device>,
        wanted: &Start<ShaderSourceWgsl>,
    ) -> Handle<ShaderModule> {
        let code = &wanted.extension.expect("a shader has no WGSL").code;
        let source = pipeline::ShaderModuleSource::Wgsl(String::from_utf8_lossy(code.bytes()));
        let mut runtime_checks = wgt::ShaderRuntimeChecks::checked();
        // Every loop in our shaders ends, and counting its turns costs about 6%.
        runtime_checks.force_loop_bounding = false;
        let descriptor = pipeline::ShaderModuleDescriptor { label: None, runtime_checks };
        // wgpu's own error would only say where to ask for the cause.
        device.core.push_error_scope(wgt::error::ErrorFilter::Validation);
        let module = device.core.create_shader_module(&descriptor, source);
        if let Ok(Some(error)) = device.core.pop_error_scope() {
            let cause = module.compilation_info().messages.first().map(|it| it.message.clone());
            (device.report)(VALIDATION, &cause.unwrap_or(error.to_string()));
        }
        module.into()
    }

    fn wgpuDeviceCreateComputePipeline(
        device: Handle<Device>,
        wanted: &ComputePipelineDescriptor,
    ) -> Handle<ComputePipeline> {
        let compiled = wanted.start.extension;
        let earlier = compiled.map(|it| it.earlier.bytes()).filter(|bytes| !bytes.is_empty());
        let filled = earlier.and_then(|bytes| open_cache(&device, Some(bytes)));
        let empty = compiled.filter(|_| filled.is_none()).and_then(|_| open_cache(&device, None));
        let pipeline = device.core.create_compute_pipeline(pipeline::ComputePipelineDescriptor {
            label: None,
            layout: Some(wanted.layout.share()),
            stage: pipeline::ProgrammableStageDescriptor {
                module: wanted.module.share(),
                entry_point: Some(String::from_utf8_lossy(wanted.entry_point.bytes())),
                constants: Default::default(),
                // Kernels write what they read.
                zero_initialize_workgroup_memory: false,
            },
            cache: filled.or(empty.clone()),
        });
        if let Some((compiled, data)) = compiled.zip(empty.and_then(|cache| cache.get_data())) {
            (compiled.keep)((&data).into(), compiled.userdata);
        }
        pipeline.into()
    }

    fn wgpuDeviceCreateBindGroup(
        device: Handle<Device>,
        wanted: &BindGroupDescriptor,
    ) -> Handle<BindGroup> {
        let entries = wanted.entries.items().iter().map(|entry| binding::BindGroupEntry {
            binding: entry.binding,
            resource: binding::BindingResource::Buffer(binding::BufferBinding {
                buffer: entry.buffer.share(),
                offset: entry.offset,
                size: Some(entry.size),
            }),
        });
        let descriptor = binding::BindGroupDescriptor {
            label: None,
            layout: wanted.layout.share(),
            entries: entries.collect(),
        };
        device.core.create_bind_group(&descriptor).into()
    }
}
