//! Encoding copies, dispatches and timestamps.

use std::ffi::c_void;

use wgc::binding_model::BindGroup;
use wgc::command::{self, CommandBuffer, CommandEncoder, ComputePass};
use wgc::pipeline::ComputePipeline;
use wgc::resource::{Buffer, QuerySet};

use crate::device::Device;
use crate::handle::Handle;
use crate::header::{ComputePassDescriptor, List, QuerySetDescriptor};

/// One thread has it, so it is not shared as the others are.
type Pass<'a> = Option<&'a mut ComputePass>;

fn open(pass: Pass<'_>) -> &mut ComputePass {
    pass.expect("a pass is null")
}

releases! {
    wgpuCommandBufferRelease: CommandBuffer,
    wgpuCommandEncoderRelease: CommandEncoder,
    wgpuQuerySetRelease: QuerySet,
}

export! {
    fn wgpuDeviceCreateCommandEncoder(
        device: Handle<Device>,
        _descriptor: *const c_void,
    ) -> Handle<CommandEncoder> {
        device.core.create_command_encoder(&Default::default()).into()
    }

    fn wgpuCommandEncoderFinish(
        encoder: Handle<CommandEncoder>,
        _descriptor: *const c_void,
    ) -> Handle<CommandBuffer> {
        encoder.share().finish(&Default::default()).into()
    }

    fn wgpuCommandEncoderCopyBufferToBuffer(
        encoder: Handle<CommandEncoder>,
        from: Handle<Buffer>,
        from_offset: u64,
        to: Handle<Buffer>,
        to_offset: u64,
        size: u64,
    ) {
        let encoder = encoder.share();
        encoder.copy_buffer_to_buffer(from.share(), from_offset, to.share(), to_offset, Some(size));
    }

    fn wgpuDeviceCreateQuerySet(
        device: Handle<Device>,
        wanted: &QuerySetDescriptor,
    ) -> Handle<QuerySet> {
        let (ty, count) = (wgt::QueryType::Timestamp, wanted.count);
        device.core.create_query_set(&wgt::QuerySetDescriptor { label: None, ty, count }).into()
    }

    fn wgpuCommandEncoderResolveQuerySet(
        encoder: Handle<CommandEncoder>,
        queries: Handle<QuerySet>,
        first: u32,
        count: u32,
        to: Handle<Buffer>,
        offset: u64,
    ) {
        encoder.share().resolve_query_set(queries.share(), first, count, to.share(), offset);
    }

    fn wgpuCommandEncoderBeginComputePass(
        encoder: Handle<CommandEncoder>,
        wanted: &ComputePassDescriptor,
    ) -> Option<Box<ComputePass>> {
        let timestamp_writes = wanted.timestamps.map(|writes| command::PassTimestampWrites {
            query_set: writes.query_set.share(),
            beginning_of_pass_write_index: Some(writes.beginning),
            end_of_pass_write_index: Some(writes.end),
        });
        let descriptor = command::ComputePassDescriptor { label: None, timestamp_writes };
        Some(Box::new(encoder.share().begin_compute_pass(&descriptor)))
    }

    fn wgpuComputePassEncoderSetPipeline(pass: Pass, pipeline: Handle<ComputePipeline>) {
        open(pass).set_pipeline(pipeline.share());
    }

    fn wgpuComputePassEncoderSetBindGroup(
        pass: Pass,
        index: u32,
        group: Handle<BindGroup>,
        count: usize,
        offsets: *const u32,
    ) {
        open(pass).set_bind_group(index, Some(group.share()), List(count, offsets).items());
    }

    fn wgpuComputePassEncoderDispatchWorkgroups(pass: Pass, x: u32, y: u32, z: u32) {
        open(pass).dispatch_workgroups(x, y, z);
    }

    fn wgpuComputePassEncoderEnd(pass: Pass) {
        open(pass).end();
    }

    fn wgpuComputePassEncoderRelease(pass: Option<Box<ComputePass>>) {
        drop(pass);
    }
}
