package scheduler

const (
	// memoryLimit caps the bytes of the jobs that all lanes hold, queued or in flight.
	memoryLimit = 32 << 20
	// jobOverhead is roughly what a job takes besides its payload.
	jobOverhead = 384
	// smallJob is a size that a lane holding nothing may always have.
	smallJob = 4 << 10
)

// memory shares the cap on bytes.
type memory struct {
	used int
	// waitingForMemory has the lanes that hold nothing and were refused, which nothing else would wake soon.
	waitingForMemory fifo[*lane]
}

// admits reports whether a lane that holds held bytes may take size more. A lane that answers may hold
// as much as it leaves free, so a few slow ones cannot fill the cap; the others share half of it. A lane's
// first job may exceed the cap by half, and is always admitted when nothing is held at all, however
// large the payload limit has been set.
func (m *memory) admits(sh *share, held, size int) bool {
	if held == 0 {
		return size <= smallJob || m.used == 0 || m.used+size <= memoryLimit*3/2
	}
	if sh.receiverHealth == answering {
		return held+size <= memoryLimit-m.used-size
	}
	return m.used+size <= memoryLimit/2 && held+size <= memoryLimit/8
}

// serve lets one waitingForMemory lane try again, for the job that has just ended.
func (m *memory) serve() {
	if len(m.waitingForMemory) > 0 {
		l := m.waitingForMemory.pop()
		l.window.waitingForMemory, l.window.full = false, false
		l.advance()
	}
}
