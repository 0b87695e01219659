package fair

import "runtime"

// yieldEvery is about a quarter of a millisecond of the cheapest work.
const yieldEvery = 512

// Yielder lets other goroutines run during a long computation. Go would give it 10 ms at a time, so a few
// of them on few cores would delay every step of everybody else's requests. The zero value is ready.
type Yielder struct{ done int }

// Did counts small units of work, such as one for each delivery.
func (y *Yielder) Did(units int) {
	if y.done += units; y.done >= yieldEvery {
		y.done = 0
		runtime.Gosched()
	}
}
