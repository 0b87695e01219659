package webhook

// RoutingReason is why an endpoint has no delivery of an event.
type RoutingReason string

// The reasons. Where several hold, the first counts.
const (
	ReasonInternal      RoutingReason = "internal"
	ReasonCreatedLater  RoutingReason = "created_later"
	ReasonNotSubscribed RoutingReason = "not_subscribed"
	ReasonFiltered      RoutingReason = "filtered"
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
