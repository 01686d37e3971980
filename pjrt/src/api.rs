//! The table of PJRT's C functions, in the order of version 0.115.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::Arc;

use crate::buffer::Buffer;
use crate::client::{
    self, ATTRIBUTES, Client, DEVICE_KIND, DefaultAssignment, LookUpDevice, PLATFORM, VERSION,
};
use crate::devices::{AskUsage, Device, MEMORY_KINDS, Memory};
use crate::error::{Code, Error, Result};
use crate::event::{Event, Handle, OnReady};
use crate::executable::{AskProgram, Compile, Deserialize, Execute, Loaded};
use crate::ffi::{self, Lent, NamedValue, Out, Query, Slice, Struct};
use crate::handlers::{AddUserData, Context, Register};
use crate::layouts::{AskDefault, RowMajor};
use crate::profiler;
use crate::transfers::{CreateBlank, CreateView, Duplicate, FromHost, ToHost};

type Executable = Arc<crate::executable::Executable>;

/// The two functions that return nothing in C never fail, so their callers lose nothing.
type Function = unsafe extern "C" fn(*mut c_void) -> Option<Box<Error>>;

#[repr(C)]
pub struct Api {
    version: Struct<[i32; 2]>,
    functions: [Function; 138],
}

#[unsafe(export_name = "GetPjrtApi")]
extern "C" fn api() -> &'static Struct<Api> {
    static API: Struct<Api> = Struct::extended(
        Api { version: Struct::new([0, 115]), functions: FUNCTIONS },
        (&raw const LAYOUTS).cast(),
    );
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

/// A query that cannot fail.
macro_rules! field {
    (|$subject:ident: $ty:ty| $value:expr) => {
        query!(|$subject: &$ty| Ok($value))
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
    Err(Error::new(Code::UNIMPLEMENTED, format!("hlolift does not implement PJRT_{name}")))
}

extern "C" fn nothing(_: *mut c_void) -> Option<Box<Error>> {
    None
}

fn attributes(answer: &mut Out<Slice<Struct<NamedValue>>>) -> Result {
    answer.write(Slice::of(&ATTRIBUTES));
    Ok(())
}

fn create_context(context: &mut Out<Box<Context>>) -> Result {
    context.write(Box::default());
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
    Client_PlatformName = text!(PLATFORM),
    Client_ProcessIndex = field!(|client: Client| client.process as i32),
    Client_PlatformVersion = text!(VERSION),
    Client_Devices = field!(|client: Client| Slice::of(&client.devices)),
    Client_AddressableDevices = field!(|client: Client| Slice::of(&client.local_devices)),
    Client_LookupDevice = call!(LookUpDevice::among_all),
    Client_LookupAddressableDevice = call!(LookUpDevice::among_local),
    Client_AddressableMemories = field!(|client: Client| Slice::of(&client.memories)),
    Client_Compile = call!(Compile::run),
    Client_DefaultDeviceAssignment = call!(DefaultAssignment::run),
    Client_BufferFromHostBuffer = call!(FromHost::run),
    DeviceDescription_Id = field!(|device: Device| device.id as i32),
    DeviceDescription_ProcessIndex = field!(|device: Device| device.process as i32),
    DeviceDescription_Attributes = answer!([0usize; 2]),
    DeviceDescription_Kind = text!(DEVICE_KIND),
    DeviceDescription_DebugString = field!(|device: Device| Slice::text(&device.names[0])),
    DeviceDescription_ToString = field!(|device: Device| Slice::text(&device.names[1])),
    Device_GetDescription = field!(|device: Device| std::ptr::from_ref(device)),
    Device_IsAddressable = field!(|device: Device| device.is_local),
    Device_LocalHardwareId = field!(|device: Device| device.number as i32),
    Device_AddressableMemories = field!(|device: Device| Slice::of(device.memories())),
    Device_DefaultMemory = field!(|device: Device| device.memories()[0]),
    Device_MemoryStats = call!(AskUsage::run),
    Memory_Id = query!(Memory::id),
    Memory_Kind = field!(|memory: Memory| Slice::text(MEMORY_KINDS[memory.kind])),
    Memory_DebugString = field!(|memory: Memory| Slice::text(&memory.name)),
    Memory_ToString = field!(|memory: Memory| Slice::text(&memory.name)),
    Memory_AddressableByDevices = query!(Memory::devices),
    Executable_Destroy = destroy!(Executable),
    Executable_Name = field!(|own: Executable| Slice::text(own.name())),
    Executable_NumReplicas = field!(|own: Executable| own.grid().replicas),
    Executable_NumPartitions = field!(|own: Executable| own.grid().partitions),
    Executable_NumOutputs = field!(|own: Executable| own.elements().len()),
    Executable_SizeOfGeneratedCodeInBytes = field!(|own: Executable| own.code_bytes()),
    Executable_GetCostAnalysis = query!(|own: &Executable| own.properties()),
    Executable_OutputMemoryKinds = field!(|own: Executable| own.memory_kinds(1)),
    Executable_OptimizedProgram = call!(AskProgram::run),
    Executable_Serialize = field!(|own: Executable| own.serialize()),
    LoadedExecutable_Destroy = destroy!(Loaded),
    LoadedExecutable_GetExecutable = field!(|own: Loaded| Box::new(own.executable().clone())),
    LoadedExecutable_AddressableDevices = field!(|own: Loaded| Slice::of(own.local_devices())),
    LoadedExecutable_Delete = act!(Loaded::delete),
    LoadedExecutable_IsDeleted = field!(|own: Loaded| own.is_deleted()),
    LoadedExecutable_Execute = call!(Execute::run),
    Executable_DeserializeAndLoad = call!(Deserialize::run),
    LoadedExecutable_Fingerprint = field!(|own: Loaded| Slice::text(own.executable().fingerprint())),
    Buffer_Destroy = destroy!(Buffer),
    Buffer_ElementType = query!(Buffer::element),
    Buffer_Dimensions = query!(Buffer::dims),
    Buffer_UnpaddedDimensions = query!(Buffer::dims),
    Buffer_DynamicDimensionIndices = list!([0usize; 0]),
    Buffer_GetMemoryLayout = query!(Buffer::layout),
    Buffer_OnDeviceSizeInBytes = query!(Buffer::bytes),
    Buffer_Device = field!(|buffer: Buffer| buffer.memory.device),
    Buffer_Memory = field!(|buffer: Buffer| buffer.memory),
    Buffer_Delete = act!(Buffer::delete),
    Buffer_IsDeleted = query!(Buffer::is_deleted),
    Buffer_CopyToDevice = call!(Duplicate::onto_device),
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
    Executable_OutputElementTypes = field!(|own: Executable| Slice::of(own.elements())),
    Executable_OutputDimensions = field!(|own: Executable| own.shapes()),
    Buffer_CopyToMemory = call!(Duplicate::onto_memory),
    Client_CreateViewOfDeviceBuffer = call!(CreateView::run),
    Executable_Fingerprint = field!(|own: Executable| Slice::text(own.fingerprint())),
    Client_TopologyDescription,
    Executable_GetCompiledMemoryStats = query!(|own: &Executable| own.memory()),
    Memory_Kind_Id = field!(|memory: Memory| memory.kind as i32),
    ExecuteContext_Create = call!(create_context),
    ExecuteContext_Destroy = destroy!(Context),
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
    Client_CreateUninitializedBuffer = call!(CreateBlank::run),
    Client_UpdateGlobalProcessInfo = nothing,
    TopologyDescription_Deserialize,
    Client_CreateAliasBuffer,
    Client_FulfillAliasBuffer,
    LoadedExecutable_GetDeviceAssignment = field!(|own: Loaded| own.assignment()),
    Client_CreateErrorBuffer,
    AsyncHostToDeviceTransferManager_TransferLiteral,
    Buffer_CopyRawToHostFuture,
    Device_PoisonExecution,
    Device_CreateAsyncTrackingEvent,
    AsyncTrackingEvent_Destroy,
    Executable_GetCompileOptions = field!(|own: Executable| own.compile_options()),
    Buffer_DonateWithControlDependency,
    Event_Create,
    Event_Set,
    Device_GetAttributes = answer!(Lent::<Struct<NamedValue>>::new(Vec::new())),
    Client_Load,
    LoadedExecutable_AddressableDeviceLogicalIds = field!(|own: Loaded| Slice::of(own.logical_ids())),
    Buffer_Bitcast,
    Error_ForEachPayload = nothing,
    TopologyDescription_Fingerprint,
    Executable_ParameterMemoryKinds = field!(|own: Executable| own.memory_kinds(0)),
    Device_ClearMemoryStats = act!(Device::clear_usage),
    TopologyDescription_MakeCanonicalShapeForMemorySpace,
    TopologyDescription_GetMemorySpaceKindIds,
};

/// A link in the chain of optional tables.
#[repr(C)]
struct Extension<T> {
    size: usize,
    kind: i32,
    next: *const c_void,
    table: T,
}

// SAFETY: the chain is never written.
unsafe impl<T> Sync for Extension<T> {}

impl<T> Extension<T> {
    const fn new(kind: i32, next: *const c_void, table: T) -> Self {
        Self { size: size_of::<Self>(), kind, next, table }
    }
}

/// Without this and the next, the host would ask for the text of every program, to read them from that.
static LAYOUTS: Extension<[Function; 7]> = Extension::new(
    4,
    (&raw const SHARDINGS).cast(),
    table! {
        MemoryLayout_Destroy = nothing,
        MemoryLayout_Serialize = query!(RowMajor::serialize),
        Client_GetDefaultLayout = call!(AskDefault::run),
        Buffer_MemoryLayout = query!(|buffer: &Buffer| Ok(RowMajor::of_rank(buffer.dims()?.get().len()))),
        Topology_GetDefaultLayout = call!(AskDefault::run),
        Executable_GetOutputLayouts = field!(|own: Executable| own.layouts(1)),
        Executable_GetParameterLayouts = field!(|own: Executable| own.layouts(0)),
    },
);

static SHARDINGS: Extension<[Function; 2]> = Extension::new(
    19,
    (&raw const HANDLERS).cast(),
    table! {
        Executable_ParameterShardings = field!(|own: Executable| own.shardings(0)),
        Executable_OutputShardings = field!(|own: Executable| own.shardings(1)),
    },
);

static HANDLERS: Extension<[Function; 3]> = Extension::new(
    5,
    (&raw const PROFILER).cast(),
    table! {
        FFI_Type_Register,
        FFI_UserData_Add = call!(AddUserData::run),
        FFI_Register_Handler = Register::run,
    },
);

#[repr(C)]
struct Profiling(&'static Struct<profiler::Api>, i64);

static PROFILER: Extension<Profiling> =
    Extension::new(1, std::ptr::null(), Profiling(&profiler::API, 0));
