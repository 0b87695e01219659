package webhook

// Counts are the totals of a period.
type Counts struct {
	// Events were accepted, and Bytes is the length of their payloads. Both include the internal ones.
	Events, Bytes                 int64
	InternalEvents, InternalBytes int64
	// Deliveries were made. Succeeded and Failed have ended, whenever they were made.
	Deliveries, Succeeded, Failed int64
	// Attempts have ended, one for each event of a batch. Latency has the duration of every one.
	Attempts int64
	Latency  Latency
}

// Add adds other to the counts.
func (c *Counts) Add(other *Counts) {
	c.Events, c.Bytes = c.Events+other.Events, c.Bytes+other.Bytes
	c.InternalEvents, c.InternalBytes = c.InternalEvents+other.InternalEvents, c.InternalBytes+other.InternalBytes
	c.AddDeliveries(other)
}

// AddDeliveries adds all but other's events and bytes, which several endpoints may have in common.
func (c *Counts) AddDeliveries(other *Counts) {
	c.Deliveries, c.Succeeded, c.Failed = c.Deliveries+other.Deliveries, c.Succeeded+other.Succeeded, c.Failed+other.Failed
	c.Attempts += other.Attempts
	c.Latency.add(&other.Latency)
}

// HideInternal leaves what a tenant may see. An internal event has no delivery to a tenant.
func (c *Counts) HideInternal() {
	c.Events, c.Bytes, c.InternalEvents, c.InternalBytes = c.Events-c.InternalEvents, c.Bytes-c.InternalBytes, 0, 0
}

// FailedAttempts is the attempts that did not succeed, whether or not a retry followed.
func (c *Counts) FailedAttempts() int64 { return c.Attempts - c.Succeeded }

// IsZero reports whether nothing is counted.
func (c *Counts) IsZero() bool {
	return c.Events|c.Bytes|c.InternalEvents|c.InternalBytes|c.Deliveries|c.Succeeded|c.Failed|c.Attempts == 0
}
