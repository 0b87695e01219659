package dispatcher

import (
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/kube"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/retention"
)

// namespaceRetention looks up the period in a namespace's settings. A namespace that has been made again must not
// shorten the history of the earlier one, so a period counts only once the history is confirmed as its own.
func (d *dispatcher) namespaceRetention(view *kube.View) retention.NamespacePeriod {
	return func(namespace string) (time.Duration, error) {
		if period := d.settings.Of(namespace).Retention; period < d.Retention {
			return period, view.Identities.Confirm(namespace)
		}
		return 0, nil
	}
}
