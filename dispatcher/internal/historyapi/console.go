package historyapi

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
)

const consoleTokens = "consoletokens"

func issueConsoleToken(ctx context.Context, o order, t *historyv1.ConsoleToken) error {
	if o.dryRun {
		return errNoDryRun
	}
	issued, err := o.CreateConsoleToken(ctx)
	t.Status = historyv1.ConsoleTokenStatus{
		Token: issued.Text, Scopes: issued.Scopes, ExpiresAt: metav1.NewTime(issued.ExpiresAt), PortalURL: issued.PortalURL,
	}
	return err
}
