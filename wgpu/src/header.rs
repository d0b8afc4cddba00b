//! The structures of webgpu.h, as of 2024-11-12. Members that are not read start with `_`.

use std::ffi::{CStr, c_void};
use std::slice;

use wgc::binding_model::{BindGroupLayout, PipelineLayout};
use wgc::pipeline::ShaderModule;
use wgc::resource::{Buffer, QuerySet};

use crate::handle::Handle;

/// Of every status.
pub const SUCCESS: u32 = 1;
/// Of every status that a callback is given.
pub const ERROR: u32 = 3;

/// What comes back to a callback. Its owner has made it fit for any thread.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Userdata(*mut c_void);
unsafe impl Send for Userdata {}
unsafe impl Sync for Userdata {}

type Unread = *const c_void;

#[repr(C)]
#[derive(Default)]
pub struct Future(u64);

/// A count and a pointer, which are two members in C.
#[repr(C)]
pub struct List<T>(pub usize, pub *const T);

impl<T> List<T> {
    pub fn items(&self) -> &[T] {
        // SAFETY: the caller gave that many.
        if self.0 == 0 { &[] } else { unsafe { slice::from_raw_parts(self.1, self.0) } }
    }
}

#[repr(C)]
pub struct StringView {
    pub data: *const u8,
    pub length: usize,
}

impl StringView {
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the caller gave that many, or a zero at the end.
        match self.length {
            _ if self.data.is_null() => &[],
            usize::MAX => unsafe { CStr::from_ptr(self.data.cast()) }.to_bytes(),
            length => unsafe { slice::from_raw_parts(self.data, length) },
        }
    }
}

impl<T: AsRef<[u8]> + ?Sized> From<&T> for StringView {
    fn from(text: &T) -> Self {
        Self { data: text.as_ref().as_ptr(), length: text.as_ref().len() }
    }
}

#[repr(C)]
pub struct Chain {
    _next: Unread,
    _type: u32,
}

/// How a descriptor starts. Each takes one kind of extension at most.
#[repr(C)]
pub struct Start<'a, Extension = Chain> {
    pub extension: Option<&'a Extension>,
    _label: StringView,
}

/// Callbacks come from whichever call notices, in any mode.
#[repr(C)]
pub struct CallbackInfo<F> {
    _next: Unread,
    _mode: u32,
    pub callback: F,
    pub userdata: [Userdata; 2],
}

/// Gets a device, a reason or a type of error, and a message.
pub type DeviceCallback = extern "C" fn(Unread, u32, StringView, Userdata, Userdata);

#[repr(C)]
pub struct ErrorCallbackInfo {
    _next: Unread,
    pub callback: DeviceCallback,
    pub userdata: [Userdata; 2],
}

#[repr(C)]
pub struct AdapterInfo {
    _next: Unread,
    /// The vendor, the architecture, the device and a description.
    pub names: [StringView; 4],
    pub backend: u32,
    pub adapter_type: u32,
    pub vendor_id: u32,
    pub device_id: u32,
}

#[repr(C)]
pub struct Limits {
    _next: Unread,
    _textures_and_groups: [u32; 11],
    pub storage_buffers: u32,
    _storage_textures_and_uniforms: [u32; 2],
    _uniform_binding_size: u64,
    pub storage_binding_size: u64,
    _alignments_and_vertex_buffers: [u32; 3],
    pub buffer_size: u64,
    _rendering: [u32; 5],
    pub workgroup_storage_size: u32,
    pub workgroup_invocations: u32,
    pub workgroup_size_x: u32,
    _other_dimensions: [u32; 3],
}

#[repr(C)]
pub struct DeviceDescriptor<'a> {
    _start: Start<'a>,
    pub features: List<u32>,
    pub limits: Option<&'a Limits>,
    _queue: Start<'a>,
    pub on_loss: CallbackInfo<DeviceCallback>,
    pub on_error: ErrorCallbackInfo,
}

#[repr(C)]
pub struct BufferDescriptor<'a> {
    _start: Start<'a>,
    pub usage: u64,
    pub size: u64,
    pub mapped_at_creation: u32,
}

#[repr(C)]
pub struct BindGroupLayoutEntry {
    _next: Unread,
    pub binding: u32,
    _visibility: u64,
    pub buffer: BufferBindingLayout,
    _sampler: OtherBindingLayout<1>,
    _textures: [OtherBindingLayout<3>; 2],
}

#[repr(C)]
pub struct BufferBindingLayout {
    _next: Unread,
    pub binding_type: u32,
    _has_dynamic_offset: u32,
    _least_size: u64,
}

#[repr(C)]
struct OtherBindingLayout<const MEMBERS: usize>(Unread, [u32; MEMBERS]);

/// Of a bind group's layout, or of a pipeline's.
#[repr(C)]
pub struct LayoutDescriptor<'a, Item> {
    _start: Start<'a>,
    pub list: List<Item>,
}

#[repr(C)]
pub struct ShaderSourceWgsl {
    _chain: Chain,
    pub code: StringView,
}

#[repr(C)]
pub struct CompiledPipeline {
    _chain: Chain,
    pub earlier: StringView,
    pub keep: extern "C" fn(StringView, Userdata),
    pub userdata: Userdata,
}

#[repr(C)]
pub struct ComputePipelineDescriptor<'a> {
    pub start: Start<'a, CompiledPipeline>,
    pub layout: Handle<PipelineLayout>,
    _stage_next: Unread,
    pub module: Handle<ShaderModule>,
    pub entry_point: StringView,
}

#[repr(C)]
pub struct BindGroupEntry {
    _next: Unread,
    pub binding: u32,
    pub buffer: Handle<Buffer>,
    pub offset: u64,
    pub size: u64,
    _sampler_and_texture: [Unread; 2],
}

#[repr(C)]
pub struct BindGroupDescriptor<'a> {
    _start: Start<'a>,
    pub layout: Handle<BindGroupLayout>,
    pub entries: List<BindGroupEntry>,
}

#[repr(C)]
pub struct TimestampWrites {
    pub query_set: Handle<QuerySet>,
    pub beginning: u32,
    pub end: u32,
}

#[repr(C)]
pub struct ComputePassDescriptor<'a> {
    _start: Start<'a>,
    pub timestamps: Option<&'a TimestampWrites>,
}

#[repr(C)]
pub struct QuerySetDescriptor<'a> {
    _start: Start<'a>,
    _type: u32,
    pub count: u32,
}
