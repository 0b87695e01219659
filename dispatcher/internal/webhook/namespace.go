package webhook

import (
	"errors"
	"strconv"
	"strings"
)

var (
	// ErrNamespaceGone is the refusal for a namespace that has been deleted.
	ErrNamespaceGone = Errorf(Unauthorized, "the namespace has been deleted")
	// ErrNamespaceUnserved is the refusal for a namespace with history whose Secrets this dispatcher does not see.
	ErrNamespaceUnserved = errors.New("the namespace is not served")
)

// SetAsideName is the name under which the store keeps the history of a namespace that has been made again.
// No namespace in Kubernetes can have it, because it holds a dot.
func SetAsideName(namespace string, number int64) string {
	return namespace + "." + strconv.FormatInt(number, 10)
}

// IsSetAside reports whether a name is one of SetAsideName's.
func IsSetAside(namespace string) bool { return strings.Contains(namespace, ".") }
