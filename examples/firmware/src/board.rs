//! Printing, stopping and measuring on QEMU's board. Nothing here is about neural networks.

use cortex_m::peripheral::{SYST, syst::SystClkSource};
use cortex_m_semihosting::{debug, hio};

// The linker script of `cortex-m-rt` places these.
unsafe extern "C" {
    static _ram_start: u32;
    static __sdata: u32;
    static __edata: u32;
    static __sidata: u32;
    static _stack_end: u32;
    static _stack_start: u32;
}

/// The size of the whole image, from the vector table at address 0 to the initial values of variables.
pub fn flash_bytes() -> usize {
    (&raw const __sidata).addr() + (&raw const __edata).addr() - (&raw const __sdata).addr()
}

/// The static variables and the deepest that the stack has been, which start-up filled with a pattern.
pub fn ram_bytes() -> usize {
    let (bottom, top) = (&raw const _stack_end, &raw const _stack_start);
    let mut untouched = bottom;
    // SAFETY: every word from `bottom` up is RAM, and the search ends at this function's own frame or before.
    while unsafe { untouched.read_volatile() } == cortex_m_rt::STACK_PAINT_VALUE {
        untouched = untouched.wrapping_add(1);
    }
    bottom.addr() - (&raw const _ram_start).addr() + top.addr() - untouched.addr()
}

/// Prints a line of texts, each with a number. `hprintln!` would take half of the smallest program's flash.
#[inline(never)]
fn print(parts: &[(&str, usize)]) {
    let Ok(mut console) = hio::hstdout() else { return };
    let mut write = |text: &str| _ = console.write_all(text.as_bytes());
    for &(text, number) in parts {
        [text, ": ", itoa::Buffer::new().format(number)].into_iter().for_each(&mut write);
    }
    write("\n");
}

/// Prints a size, and fails unless it is under its budget.
pub fn check_budget(what: &str, bytes: usize, budget: usize) {
    print(&[(what, bytes), (" bytes; allowed", budget)]);
    assert!(bytes < budget);
}

/// How many instructions `work` takes, to within 40, under `-icount shift=0`. The limit is 670 million.
pub fn instructions(timer: &mut SYST, work: &mut dyn FnMut()) -> u32 {
    /// The timer runs at 25 MHz, and an instruction takes a nanosecond.
    const PER_TICK: u32 = 40;
    const FULL: u32 = 0xff_ffff;
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(FULL);
    timer.enable_counter();
    let start = SYST::get_current();
    core::hint::black_box(work)();
    (start.wrapping_sub(SYST::get_current()) & FULL) * PER_TICK
}

/// Ends QEMU with success.
pub fn finish() -> ! {
    exit(debug::EXIT_SUCCESS)
}

fn exit(status: debug::ExitStatus) -> ! {
    loop {
        debug::exit(status);
    }
}

/// Prints the file and line. The message would add the formatting code of every panic to the image.
#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    if let Some(place) = info.location() {
        print(&[(place.file(), place.line() as usize)]);
    }
    exit(debug::EXIT_FAILURE)
}

/// A stack that outgrows the RAM ends here.
#[cortex_m_rt::exception]
unsafe fn HardFault(frame: &cortex_m_rt::ExceptionFrame) -> ! {
    print(&[("hard fault at address", frame.pc() as usize)]);
    exit(debug::EXIT_FAILURE)
}
