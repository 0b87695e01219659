// Command kubectl-entrega is the kubectl plugin for Entrega.
package main

import (
	"os"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/plugin"
)

func main() {
	os.Exit(plugin.Main())
}
