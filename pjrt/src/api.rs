//! The table of PJRT's C functions, in the order of version 0.115.

#![allow(unsafe_code)]

use std::ffi::c_void;

use crate::buffer::{Buffer, Duplicate, FromHost, ToHost};
use crate::client::{self, Client, DefaultAssignment, Lent, LookUpDevice};
use crate::client::{ATTRIBUTES, DEVICE, DEVICES, MEMORIES, MEMORY, NAME};
use crate::error::{Code, Error, Result};
use crate::event::{Event, Handle, OnReady};
use crate::executable::{ASSIGNMENT, Compile, Executable, Execute, Loaded};
use crate::ffi::{self, NamedValue, Out, Query, Slice, Struct};

/// The two functions that return nothing in C never fail, so their callers lose nothing.
type Function = unsafe extern "C" fn(*mut c_void) -> Option<Box<Error>>;

#[repr(C)]
pub struct Api {
    version: Struct<[i32; 2]>,
    functions: [Function; 138],
}

#[unsafe(export_name = "GetPjrtApi")]
extern "C" fn api() -> &'static Struct<Api> {
    static API: Struct<Api> =
        Struct::new(Api { version: Struct::new([0, 115]), functions: FUNCTIONS });
    &API
}

/// A function of all the fields of its argument struct.
macro_rules! call {
    ($body:expr) => {{
        unsafe extern "C" fn function(arguments: *mut c_void) -> Option<Box<Error>> {
            let body = $body;
            // SAFETY: the host passes the struct of this slot, which the body's parameter declares.
            unsafe { ffi::enter(arguments, body) }
        }
        function
    }};
}

/// A method without a result.
macro_rules! act {
    ($method:path) => {
        call!(|subject: &mut &_| $method(subject))
    };
}

/// A method whose result follows its subject in the struct.
macro_rules! query {
    ($method:expr) => {
        call!(|query: &mut Query<_, _>| query.ask($method))
    };
}

/// A query whose answer is the same for every subject.
macro_rules! answer {
    ($value:expr) => {
        query!(|_: &()| Ok($value))
    };
}

macro_rules! list {
    ($items:expr) => {
        answer!(Slice::of(const { &$items }))
    };
}

macro_rules! text {
    ($text:expr) => {
        answer!(Slice::text($text))
    };
}

macro_rules! destroy {
    ($object:ty) => {
        call!(|object: &mut Option<Box<$object>>| {
            object.take();
            Ok(())
        })
    };
}

/// A function without a definition answers that it is unimplemented. XLA aborts on that answer from
/// some, so those have one even where there is nothing to say.
macro_rules! table {
    ($($name:ident $(= $function:expr)?,)*) => { [$(table!(@ $name $($function)?)),*] };
    (@ $name:ident $function:expr) => { $function };
    (@ $name:ident) => { call!(|_: &mut ()| unimplemented(stringify!($name))) };
}

fn unimplemented(name: &str) -> Result {
    Err(Error::new(Code::Unimplemented, format!("hlolift does not implement PJRT_{name}")))
}

extern "C" fn nothing(_: *mut c_void) -> Option<Box<Error>> {
    None
}

fn attributes(answer: &mut Out<Slice<Struct<NamedValue>>>) -> Result {
    answer.write(Slice::of(&ATTRIBUTES));
    Ok(())
}

const FUNCTIONS: [Function; 138] = table! {
    Error_Destroy = destroy!(Error),
    Error_Message = query!(Error::text),
    Error_GetCode = query!(|error: &Error| Ok(error.code)),
    Plugin_Initialize = nothing,
    Plugin_Attributes = call!(attributes),
    Event_Destroy = call!(Handle::destroy),
    Event_IsReady = query!(Event::is_ready),
    Event_Error = nothing,
    Event_Await = call!(Event::wait),
    Event_OnReady = call!(OnReady::run),
    Client_Create = call!(client::Create::run),
    Client_Destroy = destroy!(Client),
    Client_PlatformName = text!(NAME),
    Client_ProcessIndex = answer!(0i32),
    Client_PlatformVersion = text!(env!("CARGO_PKG_VERSION")),
    Client_Devices = list!(DEVICES),
    Client_AddressableDevices = list!(DEVICES),
    Client_LookupDevice = call!(LookUpDevice::run),
    Client_LookupAddressableDevice = call!(LookUpDevice::run),
    Client_AddressableMemories = list!(MEMORIES),
    Client_Compile = call!(Compile::run),
    Client_DefaultDeviceAssignment = call!(DefaultAssignment::run),
    Client_BufferFromHostBuffer = call!(FromHost::run),
    DeviceDescription_Id = answer!(0i32),
    DeviceDescription_ProcessIndex = answer!(0i32),
    DeviceDescription_Attributes = answer!([0usize; 2]),
    DeviceDescription_Kind = text!(NAME),
    DeviceDescription_DebugString = text!("hlolift:0"),
    DeviceDescription_ToString = text!("HloliftDevice(id=0)"),
    Device_GetDescription = answer!(&DEVICE),
    Device_IsAddressable = answer!(true),
    Device_LocalHardwareId = answer!(0i32),
    Device_AddressableMemories = list!(MEMORIES),
    Device_DefaultMemory = answer!(&MEMORY),
    Device_MemoryStats,
    Memory_Id = answer!(0i32),
    Memory_Kind = text!("device"),
    Memory_DebugString = text!("device:0"),
    Memory_ToString = text!("HloliftMemory(id=0)"),
    Memory_AddressableByDevices = list!(DEVICES),
    Executable_Destroy = destroy!(Executable),
    Executable_Name = text!("main"),
    Executable_NumReplicas = answer!(1usize),
    Executable_NumPartitions = answer!(1usize),
    Executable_NumOutputs = query!(Executable::result_count),
    Executable_SizeOfGeneratedCodeInBytes = answer!(0i64),
    Executable_GetCostAnalysis,
    Executable_OutputMemoryKinds,
    Executable_OptimizedProgram,
    Executable_Serialize,
    LoadedExecutable_Destroy = destroy!(Loaded),
    LoadedExecutable_GetExecutable = query!(Loaded::executable),
    LoadedExecutable_AddressableDevices = list!(DEVICES),
    LoadedExecutable_Delete = act!(Loaded::delete),
    LoadedExecutable_IsDeleted = query!(Loaded::is_deleted),
    LoadedExecutable_Execute = call!(Execute::run),
    Executable_DeserializeAndLoad,
    LoadedExecutable_Fingerprint,
    Buffer_Destroy = destroy!(Buffer),
    Buffer_ElementType = query!(Buffer::element),
    Buffer_Dimensions = query!(Buffer::dims),
    Buffer_UnpaddedDimensions = query!(Buffer::dims),
    Buffer_DynamicDimensionIndices = list!([0usize; 0]),
    Buffer_GetMemoryLayout = query!(Buffer::layout),
    Buffer_OnDeviceSizeInBytes = query!(Buffer::bytes),
    Buffer_Device = answer!(&DEVICE),
    Buffer_Memory = answer!(&MEMORY),
    Buffer_Delete = act!(Buffer::delete),
    Buffer_IsDeleted = query!(Buffer::is_deleted),
    Buffer_CopyToDevice = call!(Duplicate::run),
    Buffer_ToHostBuffer = call!(ToHost::run),
    Buffer_IsOnCpu = query!(Buffer::is_readable_in_place),
    Buffer_ReadyEvent = answer!(Handle::ready()),
    Buffer_UnsafePointer = query!(Buffer::address),
    Buffer_IncreaseExternalReferenceCount = act!(Buffer::pin),
    Buffer_DecreaseExternalReferenceCount = act!(Buffer::unpin),
    Buffer_OpaqueDeviceMemoryDataPointer = query!(Buffer::address),
    CopyToDeviceStream_Destroy,
    CopyToDeviceStream_AddChunk,
    CopyToDeviceStream_TotalBytes,
    CopyToDeviceStream_GranuleSize,
    CopyToDeviceStream_CurrentBytes,
    TopologyDescription_Create,
    TopologyDescription_Destroy,
    TopologyDescription_PlatformName,
    TopologyDescription_PlatformVersion,
    TopologyDescription_GetDeviceDescriptions,
    TopologyDescription_Serialize,
    TopologyDescription_Attributes,
    Compile,
    Executable_OutputElementTypes = query!(Executable::elements),
    Executable_OutputDimensions = query!(Executable::shapes),
    Buffer_CopyToMemory = call!(Duplicate::run),
    Client_CreateViewOfDeviceBuffer,
    Executable_Fingerprint,
    Client_TopologyDescription,
    Executable_GetCompiledMemoryStats,
    Memory_Kind_Id = answer!(0i32),
    ExecuteContext_Create,
    ExecuteContext_Destroy,
    Buffer_CopyRawToHost,
    AsyncHostToDeviceTransferManager_Destroy,
    AsyncHostToDeviceTransferManager_TransferData,
    Client_CreateBuffersForAsyncHostToDevice,
    AsyncHostToDeviceTransferManager_RetrieveBuffer,
    AsyncHostToDeviceTransferManager_Device,
    AsyncHostToDeviceTransferManager_BufferCount,
    AsyncHostToDeviceTransferManager_BufferSize,
    AsyncHostToDeviceTransferManager_SetBufferError,
    AsyncHostToDeviceTransferManager_AddMetadata,
    Client_DmaMap,
    Client_DmaUnmap,
    Client_CreateUninitializedBuffer,
    Client_UpdateGlobalProcessInfo = nothing,
    TopologyDescription_Deserialize,
    Client_CreateAliasBuffer,
    Client_FulfillAliasBuffer,
    LoadedExecutable_GetDeviceAssignment = answer!(Lent::new(ASSIGNMENT)),
    Client_CreateErrorBuffer,
    AsyncHostToDeviceTransferManager_TransferLiteral,
    Buffer_CopyRawToHostFuture,
    Device_PoisonExecution,
    Device_CreateAsyncTrackingEvent,
    AsyncTrackingEvent_Destroy,
    Executable_GetCompileOptions,
    Buffer_DonateWithControlDependency,
    Event_Create,
    Event_Set,
    Device_GetAttributes = answer!(Lent::new(&ATTRIBUTES[..0])),
    Client_Load,
    LoadedExecutable_AddressableDeviceLogicalIds = list!([[0i32; 2]]),
    Buffer_Bitcast,
    Error_ForEachPayload = nothing,
    TopologyDescription_Fingerprint,
    Executable_ParameterMemoryKinds,
    Device_ClearMemoryStats,
    TopologyDescription_MakeCanonicalShapeForMemorySpace,
    TopologyDescription_GetMemorySpaceKindIds,
};
