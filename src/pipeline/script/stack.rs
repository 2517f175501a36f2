//! Passes an event to a script and reads what comes back, through Lua's C API. mlua's own calls guard each allocation, which
//! takes several times as long as a short script does.
//!
//! Lua raises an error by jumping out of the frames in between. So the code that allocates holds nothing that must be dropped,
//! and the code that reads never allocates.

use std::ffi::{CStr, c_int};
use std::marker::PhantomData;

use mlua::ffi::*;
use mlua::{Function, Lua};

use super::Given;
use super::budget::{Budget, STEPS_PER_CHECK, TOO_LONG};
use super::headers::{Borrowed, Replaced};
use crate::event::Arena;

/// More than reading one table needs.
const SPARE_SLOTS: c_int = 16;

/// Part of a script's result. `json.null` is nil.
#[derive(Clone, Copy)]
pub enum Value<'s> {
    Nil,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    Text(&'s [u8]),
    Table(Table<'s>),
    /// What the script has set in `event.headers`. The event's own that it has not replaced belong there too.
    Headers(Table<'s>, Replaced),
    Other,
}

/// It stays on Lua's stack for `'s`, and keeps its strings alive.
#[derive(Clone, Copy)]
pub struct Table<'s> {
    state: *mut lua_State,
    index: c_int,
    lifetime: PhantomData<&'s ()>,
}

/// Calls `run` with the event, and shows `read` its result, or its error after `locate`. `read` must not panic.
pub(super) fn call(
    lua: &Lua,
    run: &Function,
    locate: &Function,
    borrowed: &Borrowed,
    given: Option<&Given<'_>>,
    read: &mut dyn FnMut(Result<Value<'_>, Value<'_>>),
) -> mlua::Result<()> {
    // SAFETY: the call is protected and has 20 free slots, of which this uses 6.
    let called = unsafe {
        lua.exec_raw((locate, run), |state| {
            given.into_iter().for_each(|given| push_event(state, borrowed, given));
            let status = lua_pcall(state, given.is_some().into(), 1, 1);
            read(if status == LUA_OK { Ok(take(state)) } else { Err(take(state)) });
            lua_settop(state, 0);
        })
    };
    borrowed.end();
    called
}

/// Has `budget` count the steps of whatever runs in `lua`. mlua's own hook would run a script's `__close` where nothing counts.
///
/// # Safety
/// `budget` must outlive every call into `lua`.
pub(super) unsafe fn count_steps(lua: &Lua, budget: &Budget) -> mlua::Result<()> {
    static BUDGET_KEY: u8 = 0;
    unsafe extern "C-unwind" fn hook(state: *mut lua_State, _: *mut lua_Debug) {
        // SAFETY: the registry has the budget's address, and a hook may raise an error.
        unsafe {
            lua_rawgetp(state, LUA_REGISTRYINDEX, (&raw const BUDGET_KEY).cast());
            let has_steps = (*lua_touserdata(state, -1).cast::<Budget>()).spend(STEPS_PER_CHECK).is_ok();
            lua_pop(state, 1);
            if !has_steps {
                lua_pushlstring(state, TOO_LONG.as_ptr().cast(), TOO_LONG.len());
                lua_error(state);
            }
        }
    }
    // SAFETY: the call is protected, and leaves nothing on the stack.
    unsafe {
        lua.exec_raw((), |state| {
            lua_pushlightuserdata(state, std::ptr::from_ref(budget).cast_mut().cast());
            lua_rawsetp(state, LUA_REGISTRYINDEX, (&raw const BUDGET_KEY).cast());
            lua_sethook(state, Some(hook), LUA_MASKCOUNT, STEPS_PER_CHECK as c_int);
        })
    }
}

unsafe fn push_event(state: *mut lua_State, borrowed: &Borrowed, Given { event, body, identity, time }: &Given<'_>) {
    // SAFETY: each value is taken off the stack by the call that stores it.
    unsafe {
        let push = |bytes: &[u8]| _ = lua_pushlstring(state, bytes.as_ptr().cast(), bytes.len());
        let store = |field: &CStr| lua_setfield(state, -2, field.as_ptr());
        lua_createtable(state, 0, 4);
        borrowed.push(state, &event.headers);
        store(c"headers");
        push(body);
        store(c"body");
        push(identity.uuid().hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()).as_bytes());
        store(c"id");
        if let Some(time) = time {
            lua_pushinteger(state, *time);
            store(c"time");
        }
    }
}

/// Reads the value at `index`, unless it is a table.
pub(super) unsafe fn scalar<'s>(state: *mut lua_State, index: c_int) -> Value<'s> {
    // SAFETY: only a string is asked for its text, which therefore converts nothing.
    unsafe {
        match lua_type(state, index) {
            LUA_TNIL | LUA_TLIGHTUSERDATA => Value::Nil,
            LUA_TBOOLEAN => Value::Boolean(lua_toboolean(state, index) != 0),
            LUA_TNUMBER if lua_isinteger(state, index) != 0 => Value::Integer(lua_tointeger(state, index)),
            LUA_TNUMBER => Value::Float(lua_tonumber(state, index)),
            LUA_TSTRING => {
                let mut length = 0;
                let start = lua_tolstring(state, index, &mut length);
                Value::Text(std::slice::from_raw_parts(start.cast(), length))
            }
            _ => Value::Other,
        }
    }
}

/// Takes the value at the top of the stack. A table stays there, and so does a string that no table holds.
unsafe fn take<'s>(state: *mut lua_State) -> Value<'s> {
    // SAFETY: none of these calls raises an error, and each table makes room for reading it.
    unsafe {
        if lua_type(state, -1) != LUA_TTABLE || lua_checkstack(state, SPARE_SLOTS) == 0 {
            return scalar(state, -1);
        }
        // A shared table's metatable has its contents as its first item.
        let mut replaced = None;
        if lua_getmetatable(state, -1) != 0 && lua_rawgeti(state, -1, 1) != LUA_TTABLE {
            replaced = Borrowed::replaced_at_top(state);
            lua_pop(state, 2);
        }
        let table = Table { state, index: lua_gettop(state), lifetime: PhantomData };
        replaced.map_or(Value::Table(table), |replaced| Value::Headers(table, replaced))
    }
}

impl<'s> Table<'s> {
    /// How many items it has as a list.
    pub fn length(self) -> usize {
        // SAFETY: there is a table at the index.
        unsafe { lua_rawlen(self.state, self.index) }
    }

    /// Counts from 1.
    pub fn item(self, number: usize) -> Value<'s> {
        // SAFETY: as above.
        unsafe {
            lua_rawgeti(self.state, self.index, number as i64);
            self.take_member()
        }
    }

    /// In no particular order.
    pub fn entries(self) -> impl Iterator<Item = (Value<'s>, Value<'s>)> {
        let state = self.state;
        // SAFETY: the slot holds nil or the last key, and nothing changes the table meanwhile.
        unsafe {
            lua_pushnil(state);
            let key_slot = lua_gettop(state);
            std::iter::from_fn(move || {
                lua_pushvalue(state, key_slot);
                (lua_next(state, self.index) != 0).then(|| {
                    lua_copy(state, -2, key_slot);
                    lua_replace(state, -2);
                    (scalar(state, key_slot), self.take_member())
                })
            })
            .fuse()
        }
    }

    unsafe fn take_member(self) -> Value<'s> {
        // SAFETY: this table keeps a string alive once it is off the stack.
        unsafe {
            let value = take(self.state);
            if !matches!(value, Value::Table(_) | Value::Headers(..)) {
                lua_pop(self.state, 1);
            }
            value
        }
    }
}

impl<'s> Value<'s> {
    /// Text as it is, and a number or a boolean spelled out.
    pub fn bytes<'a: 's>(self, arena: &'a Arena) -> Option<&'s [u8]> {
        Some(match self {
            Self::Text(bytes) => bytes,
            Self::Boolean(true) => b"true",
            Self::Boolean(false) => b"false",
            Self::Integer(number) => arena.alloc_slice_copy(itoa::Buffer::new().format(number).as_bytes()),
            Self::Float(number) => arena.alloc_slice_copy(number.to_string().as_bytes()),
            Self::Nil | Self::Table(_) | Self::Headers(..) | Self::Other => return None,
        })
    }
}
