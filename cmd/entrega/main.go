// Command entrega runs Entrega's operator and dispatcher.
package main

import (
	"os"

	"github.com/entrega-dev/entrega/cmd/entrega/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
