//! What C holds of an object.

use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;

/// Null comes from a call that panicked, and makes the next call that is given it panic too.
#[repr(transparent)]
pub struct Handle<T>(Option<NonNull<T>>);

impl<T> Handle<T> {
    fn pointer(&self) -> *const T {
        self.0.expect("a handle is null").as_ptr()
    }

    pub fn share(&self) -> Arc<T> {
        // SAFETY: it came from `Arc::into_raw`, and the caller has not released it.
        unsafe {
            Arc::increment_strong_count(self.pointer());
            Arc::from_raw(self.pointer())
        }
    }

    pub fn release(self) {
        // SAFETY: as in `share`.
        drop(unsafe { Arc::from_raw(self.pointer()) });
    }
}

impl<T> Default for Handle<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> From<Arc<T>> for Handle<T> {
    fn from(object: Arc<T>) -> Self {
        Self(NonNull::new(Arc::into_raw(object).cast_mut()))
    }
}

impl<T> Deref for Handle<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: as in `share`.
        unsafe { &*self.pointer() }
    }
}
