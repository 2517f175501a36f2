//! Lets a script read an event's headers where they are. Most scripts look at a few, and copying them all into Lua and back
//! takes longer than the script.
//!
//! `event.headers` begins as an empty table, which takes what the script sets. Its metatable finds the event's own headers,
//! and notes those that the script replaces or removes. The sandbox has the rest copied in before anything lists the table.

use std::cell::Cell;
use std::ffi::c_int;
use std::ptr::NonNull;

use mlua::ffi::*;
use mlua::{Function, Lua};

use crate::event::Headers;

/// Scripts that add no more than this never make the table grow.
const ROOM_FOR_NEW: c_int = 4;

/// The headers of the event at hand. Its address is the first item of the metatable, and that table's key in the registry.
#[derive(Default)]
pub(super) struct Borrowed {
    /// Only valid during a call.
    headers: Cell<Option<NonNull<Headers<'static>>>>,
    replaced: Cell<Replaced>,
}

// SAFETY: the pointer is followed only during a call, by the thread that set it.
unsafe impl Send for Borrowed {}

/// Which of an event's headers the script has set or removed, with a bit for each.
#[derive(Clone, Copy, Default)]
pub struct Replaced(u64);

impl Replaced {
    pub const ALL: Self = Self(u64::MAX);

    /// The others, each with its place.
    pub fn rest<'a>(self, headers: &Headers<'a>) -> impl Iterator<Item = (usize, (&'a str, &'a str))> {
        headers.iter().take(u64::BITS as usize).enumerate().filter(move |(place, _)| self.0 & 1 << place == 0)
    }
}

impl Borrowed {
    /// Makes the metatable, and returns the function that copies the rest of the headers into their table.
    ///
    /// # Safety
    /// `self` must stay where it is for every call into `lua`.
    pub unsafe fn install(&self, lua: &Lua) -> mlua::Result<Function> {
        // SAFETY: the call is protected, and leaves only its result on the stack.
        unsafe {
            lua.exec_raw((), |state| {
                let push = |function| {
                    lua_pushlightuserdata(state, self.address());
                    lua_pushcclosure(state, function, 1);
                };
                lua_createtable(state, 1, 2);
                lua_pushlightuserdata(state, self.address());
                lua_rawseti(state, -2, 1);
                for (name, function) in [(c"__index", get as lua_CFunction), (c"__newindex", set)] {
                    push(function);
                    lua_setfield(state, -2, name.as_ptr());
                }
                lua_rawsetp(state, LUA_REGISTRYINDEX, self.address());
                push(copy_rest);
            })
        }
    }

    /// Pushes the table for `headers`.
    ///
    /// # Safety
    /// `headers` must last until [`Borrowed::end`].
    pub unsafe fn push(&self, state: *mut lua_State, headers: &Headers<'_>) {
        let is_borrowed = (1..=u64::BITS as usize).contains(&headers.len());
        self.headers.set(Some(NonNull::from(headers).cast()));
        self.replaced.take();
        // SAFETY: the caller has room for three values.
        unsafe {
            lua_createtable(state, 0, if is_borrowed { 0 } else { headers.len() as c_int } + ROOM_FOR_NEW);
            if is_borrowed {
                lua_rawgetp(state, LUA_REGISTRYINDEX, self.address());
                lua_setmetatable(state, -2);
            } else {
                headers.iter().for_each(|header| store(state, header));
            }
        }
    }

    pub fn end(&self) {
        self.headers.take();
    }

    /// What is replaced, if the value at the top of the stack is the first item of the metatable.
    pub unsafe fn replaced_at_top(state: *mut lua_State) -> Option<Replaced> {
        // SAFETY: the only other light userdata is `json.null`, which is the null pointer.
        unsafe { (lua_islightuserdata(state, -1) != 0).then(|| Self::at(state, -1))?.map(|it| it.replaced.get()) }
    }

    fn address(&self) -> *mut std::ffi::c_void {
        std::ptr::from_ref(self).cast_mut().cast()
    }

    unsafe fn at<'s>(state: *mut lua_State, index: c_int) -> Option<&'s Self> {
        // SAFETY: the caller knows that the value is an address from `install`, or null.
        unsafe { lua_touserdata(state, index).cast::<Self>().as_ref() }
    }

    /// For the functions below, which run only during a call.
    unsafe fn of_closure<'s>(state: *mut lua_State) -> Option<(&'s Self, &'s Headers<'s>)> {
        // SAFETY: see `push`.
        unsafe { Self::at(state, lua_upvalueindex(1)).and_then(|it| Some((it, it.headers.get()?.as_ref()))) }
    }
}

/// Into the table at the top of the stack.
unsafe fn store(state: *mut lua_State, (name, value): (&str, &str)) {
    // SAFETY: both values are taken off the stack by the call that stores them.
    unsafe {
        lua_pushlstring(state, name.as_ptr().cast(), name.len());
        lua_pushlstring(state, value.as_ptr().cast(), value.len());
        lua_rawset(state, -3);
    }
}

/// The header that a metamethod's key names, unless it is replaced.
unsafe fn find<'s>(state: *mut lua_State) -> Option<(&'s Borrowed, usize, &'s str)> {
    // SAFETY: the key is a metamethod's second argument, and stays on the stack.
    unsafe {
        let ((borrowed, headers), super::Value::Text(key)) =
            (Borrowed::of_closure(state)?, super::stack::scalar(state, 2))
        else {
            return None;
        };
        let (place, (_, value)) =
            borrowed.replaced.get().rest(headers).find(|(_, (name, _))| name.as_bytes() == key)?;
        Some((borrowed, place, value))
    }
}

unsafe extern "C-unwind" fn get(state: *mut lua_State) -> c_int {
    // SAFETY: Lua calls it with room for a result.
    unsafe {
        find(state).map(|(_, _, value)| lua_pushlstring(state, value.as_ptr().cast(), value.len())).is_some().into()
    }
}

unsafe extern "C-unwind" fn set(state: *mut lua_State) -> c_int {
    // SAFETY: Lua calls it with the table, the key and the value.
    unsafe {
        if let Some((borrowed, place, _)) = find(state) {
            borrowed.replaced.update(|Replaced(bits)| Replaced(bits | 1 << place));
        }
        lua_rawset(state, 1);
    }
    0
}

/// Makes an ordinary table of the headers' table. Anything else is left alone.
unsafe extern "C-unwind" fn copy_rest(state: *mut lua_State) -> c_int {
    // SAFETY: only a table can have that metatable.
    unsafe {
        lua_settop(state, 1);
        let Some((borrowed, headers)) = Borrowed::of_closure(state) else { return 0 };
        lua_rawgetp(state, LUA_REGISTRYINDEX, borrowed.address());
        if lua_getmetatable(state, 1) != 0 && lua_rawequal(state, 2, 3) != 0 {
            lua_settop(state, 1);
            borrowed.replaced.get().rest(headers).for_each(|(_, header)| store(state, header));
            lua_pushnil(state);
            lua_setmetatable(state, 1);
        }
    }
    0
}
