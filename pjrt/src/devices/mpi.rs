//! The few functions of MPI that are needed, from a library of MPICH's or Open MPI's family.
//!
//! The first has integers as handles and the second pointers. Both pass in a register, so one word serves.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use hlolift::CallResult;
use libloading::Library;

type Handle = usize;
/// Larger than either family's.
type Status = [u64; 8];

const THREAD_SERIALIZED: c_int = 2;

/// A transfer in progress.
pub struct Request(Handle);

macro_rules! functions {
    ($($name:ident $symbol:literal ($($parameter:ty),*);)*) => {
        struct Functions {
            $($name: unsafe extern "C" fn($($parameter),*) -> c_int,)*
        }

        impl Functions {
            fn find(library: &Library) -> Result<Self, libloading::Error> {
                // SAFETY: the standard gives these functions these types.
                unsafe { Ok(Self { $($name: *library.get($symbol)?,)* }) }
            }
        }
    };
}

functions! {
    initialized "MPI_Initialized" (&mut c_int);
    init "MPI_Init_thread" (*mut c_int, *mut c_void, c_int, &mut c_int);
    finalize "MPI_Finalize" ();
    duplicate "MPI_Comm_dup" (Handle, &mut Handle);
    rank "MPI_Comm_rank" (Handle, &mut c_int);
    size "MPI_Comm_size" (Handle, &mut c_int);
    send "MPI_Isend" (*const u8, c_int, Handle, c_int, c_int, Handle, &mut Handle);
    receive "MPI_Irecv" (*mut u8, c_int, Handle, c_int, c_int, Handle, &mut Handle);
    test "MPI_Test" (&mut Handle, &mut c_int, &mut Status);
    probe "MPI_Iprobe" (c_int, c_int, Handle, &mut c_int, &mut Status);
    cancel "MPI_Cancel" (&mut Handle);
    was_cancelled "MPI_Test_cancelled" (&Status, &mut c_int);
    count "MPI_Get_count" (&Status, Handle, &mut c_int);
}

/// A communicator of our own. An error in MPI ends the job, as is its default.
pub struct Mpi {
    functions: Functions,
    communicator: Handle,
    byte: Handle,
    /// Whether this, and not some other module, has started MPI.
    is_owner: bool,
    pub rank: usize,
    pub size: usize,
}

impl Mpi {
    /// Uses the first of these libraries that can be loaded.
    pub fn start(names: &[&str]) -> CallResult<Self> {
        let missing = || {
            format!(
                "several processes need MPI, and none of {names:?} can be loaded: `pip install 'hlolift[mpi]'` installs one"
            )
        };
        let library = names.iter().find_map(|name| open(name)).ok_or_else(missing)?;
        let functions = Functions::find(&library)?;
        let address = |name: &str| {
            // SAFETY: only the symbol's address is taken.
            unsafe { library.get::<*mut c_void>(name) }.ok().map(|symbol| symbol.addr())
        };
        let (world, byte) = address("ompi_mpi_comm_world")
            .zip(address("ompi_mpi_byte"))
            .unwrap_or((0x4400_0000, 0x4c00_010d));
        std::mem::forget(library);

        let (mut is_started, mut communicator, [mut provided, mut rank, mut size]) = (0, 0, [0; 3]);
        // SAFETY: each call writes only to what it is lent.
        unsafe {
            (functions.initialized)(&mut is_started);
            if is_started == 0 {
                (functions.init)(null_mut(), null_mut(), THREAD_SERIALIZED, &mut provided);
            }
            (functions.duplicate)(world, &mut communicator);
            (functions.rank)(communicator, &mut rank);
            (functions.size)(communicator, &mut size);
        }
        Ok(Self {
            functions,
            communicator,
            byte,
            is_owner: is_started == 0,
            rank: rank as usize,
            size: size as usize,
        })
    }

    /// # Safety
    /// `bytes`, of which there are under 2 GiB, must stay until the request is complete.
    pub unsafe fn send(&mut self, bytes: &[u8], rank: usize, tag: usize) -> Request {
        let (mut request, len) = (0, bytes.len() as c_int);
        // SAFETY: the caller's promise.
        unsafe {
            (self.functions.send)(
                bytes.as_ptr(),
                len,
                self.byte,
                rank as c_int,
                tag as c_int,
                self.communicator,
                &mut request,
            )
        };
        Request(request)
    }

    /// # Safety
    /// As for [`Self::send`], and nothing else may use `room` until then.
    pub unsafe fn receive(&mut self, room: *mut [u8], rank: usize, tag: usize) -> Request {
        let (mut request, len) = (0, room.len() as c_int);
        // SAFETY: the caller's promise.
        unsafe {
            (self.functions.receive)(
                room.cast(),
                len,
                self.byte,
                rank as c_int,
                tag as c_int,
                self.communicator,
                &mut request,
            )
        };
        Request(request)
    }

    /// Once a request is complete, the bytes that it has received, or `None` if it was cancelled.
    pub fn test(&mut self, request: &mut Request) -> Option<Option<usize>> {
        let (mut status, [mut is_done, mut is_cancelled, mut count]) = (Status::default(), [0; 3]);
        // SAFETY: each call writes only to what it is lent.
        unsafe {
            (self.functions.test)(&mut request.0, &mut is_done, &mut status);
            (is_done != 0).then(|| {
                (self.functions.was_cancelled)(&status, &mut is_cancelled);
                (self.functions.count)(&status, self.byte, &mut count);
                (is_cancelled == 0).then_some(count as usize)
            })
        }
    }

    /// It completes soon after, either way.
    pub fn cancel(&mut self, request: &mut Request) {
        // SAFETY: the request is one of ours.
        unsafe { (self.functions.cancel)(&mut request.0) };
    }

    pub fn has_message(&mut self, rank: usize, tag: usize) -> bool {
        let mut is_there = 0;
        // SAFETY: the call writes only to what it is lent.
        unsafe {
            (self.functions.probe)(
                rank as c_int,
                tag as c_int,
                self.communicator,
                &mut is_there,
                &mut Status::default(),
            )
        };
        is_there != 0
    }

    /// # Safety
    /// No other call may follow.
    pub unsafe fn finalize(&mut self) {
        if self.is_owner {
            // SAFETY: the caller's promise.
            unsafe { (self.functions.finalize)() };
        }
    }
}

fn open(name: &str) -> Option<Library> {
    #[cfg(unix)]
    use libloading::os::unix;
    // SAFETY: it is the library that the user has installed for this. Open MPI's plugins need its symbols.
    unsafe {
        #[cfg(unix)]
        return unix::Library::open(Some(name), unix::RTLD_NOW | unix::RTLD_GLOBAL)
            .ok()
            .map(Into::into);
        #[cfg(windows)]
        Library::new(name).ok()
    }
}
