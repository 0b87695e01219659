package webhook

import "encoding/json"

// RoutingReason is why an endpoint has no delivery of an event.
type RoutingReason string

// The reasons. Where several hold, the first counts.
const (
	ReasonInternal      RoutingReason = "internal"
	ReasonCreatedLater  RoutingReason = "created_later"
	ReasonNotSubscribed RoutingReason = "not_subscribed"
	ReasonFiltered      RoutingReason = "filtered"
	// ReasonSettingsChanged stands for a reason that the endpoint's present settings do not give.
	ReasonSettingsChanged RoutingReason = "settings_changed"
	// ReasonUnknown is for an event that the records cannot explain.
	ReasonUnknown RoutingReason = "unknown"
)

// Routing is what became of an event at one endpoint.
type Routing struct {
	EndpointID, EndpointName string
	// DeliveryIDs come oldest first. Reason is empty if there are any.
	DeliveryIDs []string
	Reason      RoutingReason
	// MatchesNow is true if there is no delivery, but the endpoint's present settings would make one.
	MatchesNow bool
}

// The keys of the settings that decide whether an endpoint gets an event.
const eventsKey, filterKey = "events", "filter"

// Rewind works out why an endpoint got no delivery of an event, by undoing the changes that were recorded after it.
type Rewind struct {
	Endpoint *Endpoint

	field, filter string
	// subscribed and filtered describe the settings that have been reached so far.
	subscribed, filtered bool
	// earliest is what the earliest of those settings that can explain the lack of a delivery give as its reason.
	// The others were replaced before the event, since the trail may record a change some seconds late.
	earliest            RoutingReason
	begun, changed, gap bool
}

// NewRewind starts from an endpoint's present settings. filter is the text of its filter.
func NewRewind(e *Endpoint, filter, field string) *Rewind {
	return &Rewind{Endpoint: e, field: field, filter: filter, subscribed: e.Subscribes(field), filtered: filter != ""}
}

// Begin goes back to the latest settings that the audit trail has recorded.
func (r *Rewind) Begin(recorded Settings) {
	var events, filter Setting
	events.Value, _ = json.Marshal(r.Endpoint.Events) // Strings always encode.
	if r.filter != "" {
		filter.Value, _ = json.Marshal(r.filter)
	}
	r.begun = true
	r.Undo(recorded.ChangesTo(Settings{eventsKey: events, filterKey: filter}))
}

// Undo goes back by one change. Changes must come newest first.
func (r *Rewind) Undo(changes Changes) {
	events, ofEvents := changes[eventsKey]
	filter, ofFilter := changes[filterKey]
	if ofEvents {
		// An endpoint always has events, so they have been erased if there are none.
		earlier := Endpoint{Tenant: r.Endpoint.Tenant}
		r.gap = json.Unmarshal(events.From, &earlier.Events) != nil || len(earlier.Events) == 0 || r.gap
		r.subscribed = earlier.Subscribes(r.field)
	}
	if ofFilter {
		r.filtered = isSet(filter.From)
		r.gap = r.gap || !r.filtered && !isSet(filter.To)
	}
	r.changed = r.changed || ofEvents || ofFilter
	if !r.subscribed {
		r.earliest = ReasonNotSubscribed
	} else if r.filtered {
		r.earliest = ReasonFiltered
	}
}

// NoteGap says that the trail may lack a change since the event.
func (r *Rewind) NoteGap() { r.gap = true }

// Reason takes the reason that the present settings give, which is empty if they would make a delivery. It returns
// that one only if it was also true at the event.
func (r *Rewind) Reason(today RoutingReason) RoutingReason {
	switch {
	case today == "" && (r.changed || r.gap || !r.begun):
		return ReasonSettingsChanged
	case today == "" || r.gap:
		return ReasonUnknown
	case r.earliest != "" && r.earliest != today:
		return ReasonSettingsChanged
	default:
		return today
	}
}
