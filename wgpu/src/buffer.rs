//! Buffers, and mapping them.

use std::ptr::NonNull;

use wgc::resource::Buffer;

use crate::device::{Answer, Device};
use crate::handle::Handle;
use crate::header::{BufferDescriptor, CallbackInfo, Future, StringView, Userdata};

/// It stays valid until the buffer is unmapped.
fn mapped_range(buffer: &Handle<Buffer>, offset: usize, size: usize) -> Option<NonNull<u8>> {
    let mapping = buffer.share().get_mapped_range(offset as u64, Some(size as u64));
    mapping.ok().map(|mapping| mapping.ptr())
}

releases! { wgpuBufferRelease: Buffer }

export! {
    fn wgpuDeviceCreateBuffer(device: Handle<Device>, wanted: &BufferDescriptor) -> Handle<Buffer> {
        let descriptor = wgt::BufferDescriptor {
            label: None,
            size: wanted.size,
            // The bits are WebGPU's in both.
            usage: wgt::BufferUsagesWebGPU::from_bits_truncate(wanted.usage as u32).into(),
            mapped_at_creation: wanted.mapped_at_creation != 0,
        };
        device.core.create_buffer(&descriptor).into()
    }

    fn wgpuBufferDestroy(buffer: Handle<Buffer>) {
        buffer.share().destroy();
    }

    fn wgpuBufferMapAsync(
        buffer: Handle<Buffer>,
        mode: u64,
        offset: usize,
        size: usize,
        info: CallbackInfo<extern "C" fn(u32, StringView, Userdata, Userdata)>,
    ) -> Future {
        const READ: u64 = 1;
        let (callback, [first, second]) = (info.callback, info.userdata);
        let answer = Answer::new(move |status| callback(status, "".into(), first, second));
        buffer.share().map_async(
            if mode == READ { wgt::MapMode::Read } else { wgt::MapMode::Write },
            offset as u64,
            Some(size as u64),
            Some(Box::new(|result| answer.give(result.is_ok()))),
        );
        Future::default()
    }

    fn wgpuBufferGetMappedRange(
        buffer: Handle<Buffer>,
        offset: usize,
        size: usize,
    ) -> Option<NonNull<u8>> {
        mapped_range(&buffer, offset, size)
    }

    fn wgpuBufferGetConstMappedRange(
        buffer: Handle<Buffer>,
        offset: usize,
        size: usize,
    ) -> Option<NonNull<u8>> {
        mapped_range(&buffer, offset, size)
    }

    fn wgpuBufferUnmap(buffer: Handle<Buffer>) {
        buffer.share().unmap();
    }
}
