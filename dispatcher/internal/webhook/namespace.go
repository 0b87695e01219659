package webhook

import (
	"strconv"
	"strings"
)

// SetAsideName is the name under which the store keeps the history of a namespace that has been made again.
// No namespace in Kubernetes can have it, because it holds a dot.
func SetAsideName(namespace string, number int64) string {
	return namespace + "." + strconv.FormatInt(number, 10)
}

// IsSetAside reports whether a name is one of SetAsideName's.
func IsSetAside(namespace string) bool { return strings.Contains(namespace, ".") }
