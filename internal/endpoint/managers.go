package endpoint

// The field managers under which the two programs write.
const (
	OperatorManager   = "entrega-operator"
	DispatcherManager = "entrega-dispatcher"
)
