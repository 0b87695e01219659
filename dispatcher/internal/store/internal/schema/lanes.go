package schema

// The statements here read only the columns that a lane's load needs. In a mass outage thousands of lanes each
// load one delivery at a time, and whole rows would take as long as the rest of the load.

// EndpointLog is an endpoint's place in its namespace's log.
type EndpointLog struct {
	// Number is 0 if the store has never been told of the endpoint.
	Number int64
	Tenant string
	// Span and Expanded are the namespace's.
	Span     Span
	Expanded int64
}

// EndpointLog reads that of the endpoint with an id, and leaves into as it is if there is none.
func (SQL) EndpointLog(id string, into *EndpointLog) Statement {
	return Statement{
		SQL:  `SELECT e.number, e.tenant, n.head, n.expanded FROM endpoints AS e JOIN namespaces AS n ON n.name = e.namespace WHERE e.id = $1`,
		Args: row{id},
		Each: func(s scanner) error {
			err := s.Scan(&into.Number, &into.Tenant, &into.Span.Last, &into.Expanded)
			into.Span.After = baseOf(into.Span.Last)
			return err
		},
	}
}

// Cutoffs reads, by number, the cut-offs of those of the endpoints that exist.
func (q SQL) Cutoffs(numbers []int64, into map[int64]int64) Statement {
	return q.forInts(numbers, `SELECT number, cutoff FROM endpoints WHERE number `+q.In("$1"), pairs(into))
}
