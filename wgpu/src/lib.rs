//! The calls of webgpu.h that Sanderling makes, on wgpu. `sanderling_wgpu.h` says what it adds.
//!
//! A handle is a pointer to what an `Arc` holds. Each function trusts its caller as webgpu.h does:
//! handles are alive, and pointers point to what they say.
#![allow(non_snake_case, clippy::missing_safety_doc)]

/// Exports functions to C. None lets a panic out, which would end the process.
macro_rules! export {
    ($(fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)? $body:block)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($argument: $type),*) $(-> $result)? {
            let call = std::panic::AssertUnwindSafe(|| $body);
            std::panic::catch_unwind(call).unwrap_or_default()
        }
    )*};
}

macro_rules! releases {
    ($($name:ident: $type:ty),* $(,)?) => {
        export! { $(fn $name(handle: Handle<$type>) { handle.release() })* }
    };
}

mod adapter;
mod buffer;
mod commands;
mod device;
mod handle;
mod header;
mod pipeline;
#[cfg(not(target_vendor = "apple"))]
mod vulkan;

export! {
    // The hook belongs to this library's own copy of Rust's, and no other code in the process has it.
    fn wgpuSetPanicCallback(callback: extern "C" fn(header::StringView)) {
        std::panic::set_hook(Box::new(move |panic| callback(panic.to_string().as_str().into())));
    }
}
