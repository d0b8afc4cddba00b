/* Sanderling's inference API in C, for other languages. Functions are only ever added to it.
 *
 * Text is UTF-8. A function that can fail returns null, or an error for the caller to release.
 * Every release function takes null. Threads may share a session, and run side by side. */
#ifndef SANDERLING_C_API_H
#define SANDERLING_C_API_H

/* NOLINTBEGIN(modernize-*): this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct SanderlingError SanderlingError;
typedef struct SanderlingOptions SanderlingOptions;
typedef struct SanderlingSession SanderlingSession;
typedef struct SanderlingTensor SanderlingTensor;
typedef struct SanderlingValueInfo SanderlingValueInfo;

/* An element type is its number in ONNX. These are the commonest. */
enum {
  SANDERLING_FLOAT32 = 1,
  SANDERLING_UINT8 = 2,
  SANDERLING_INT32 = 6,
  SANDERLING_INT64 = 7,
  SANDERLING_STRING = 8,
  SANDERLING_BOOL = 9,
  SANDERLING_FLOAT16 = 10
};

const char* sanderling_version(void);

/* A stable name, such as "invalid_model". Both texts live as long as the error. */
const char* sanderling_error_code(const SanderlingError* error);
const char* sanderling_error_message(const SanderlingError* error);
void sanderling_error_release(SanderlingError* error);

SanderlingError* sanderling_options_create(SanderlingOptions** options);
/* "webgpu", "cuda" or "cpu", in order of preference. With none, the model and machine decide. */
SanderlingError* sanderling_options_add_provider(SanderlingOptions* options, const char* name);
/* The keys are "threads", "memory_limit" (bytes), "deterministic" (0 or 1), "log_level" (0 to 4),
 * "dimension.NAME", "provider.OPTION" for the provider that was added last, and those that start
 * with "session.". */
SanderlingError* sanderling_options_set(SanderlingOptions* options, const char* key,
                                        const char* value);
void sanderling_options_release(SanderlingOptions* options);

/* `options` may be null. The session keeps its own copy of the files or the bytes. */
SanderlingError* sanderling_session_open(const char* path, const SanderlingOptions* options,
                                         SanderlingSession** session);
SanderlingError* sanderling_session_open_bytes(const void* model, size_t size,
                                               const SanderlingOptions* options,
                                               SanderlingSession** session);
const char* sanderling_session_device_name(const SanderlingSession* session);
/* Null past the last. It lives as long as the session. */
const SanderlingValueInfo* sanderling_session_input(const SanderlingSession* session, size_t index);
const SanderlingValueInfo* sanderling_session_output(const SanderlingSession* session,
                                                     size_t index);
/* Fills `outputs` with a new tensor for each of `output_names`, or on failure with nothing. */
SanderlingError* sanderling_session_run(SanderlingSession* session, size_t input_count,
                                        const char* const* input_names,
                                        const SanderlingTensor* const* inputs, size_t output_count,
                                        const char* const* output_names,
                                        SanderlingTensor** outputs);
/* From any thread. While it is not zero, the session's runs end with the error "cancelled". */
void sanderling_session_set_cancelled(SanderlingSession* session, int cancelled);
void sanderling_session_release(SanderlingSession* session);

const char* sanderling_value_name(const SanderlingValueInfo* value);
int32_t sanderling_value_type(const SanderlingValueInfo* value);
/* These two give -1 for what the model leaves open. */
int64_t sanderling_value_rank(const SanderlingValueInfo* value);
int64_t sanderling_value_length(const SanderlingValueInfo* value, size_t axis);

/* Copies `size` bytes of row-major elements. A type narrower than a byte takes a byte for each. */
SanderlingError* sanderling_tensor_create(int32_t type, size_t rank, const int64_t* shape,
                                          const void* data, size_t size, SanderlingTensor** tensor);
SanderlingError* sanderling_tensor_create_strings(size_t rank, const int64_t* shape,
                                                  const char* const* strings, size_t count,
                                                  SanderlingTensor** tensor);
int32_t sanderling_tensor_type(const SanderlingTensor* tensor);
size_t sanderling_tensor_rank(const SanderlingTensor* tensor);
const int64_t* sanderling_tensor_shape(const SanderlingTensor* tensor);
/* The number of elements. */
size_t sanderling_tensor_count(const SanderlingTensor* tensor);
/* The first is null for strings, and the second for numbers or past the last. */
void* sanderling_tensor_data(SanderlingTensor* tensor);
const char* sanderling_tensor_string(const SanderlingTensor* tensor, size_t index);
void sanderling_tensor_release(SanderlingTensor* tensor);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
