package console

import (
	"cmp"
	"context"
	"fmt"
	"html"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// openTimeout is how long a browser gets to read the file that leads it to the console.
const openTimeout = 10 * time.Second

// Open shows a link in the user's browser. Other users can read a program's arguments, so the browser gets
// a private file that leads to the link. Open returns when it has removed that again.
func Open(ctx context.Context, link string) error {
	dir, err := os.MkdirTemp("", "entrega-console-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "console.html")
	page := fmt.Sprintf(`<!doctype html><title>Entrega</title><meta http-equiv="refresh" content="0;url=%s">`, html.EscapeString(link))
	if err := os.WriteFile(file, []byte(page), 0o600); err != nil {
		return err
	}
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(file), "/")}
	command := browserCommand()
	browser := exec.Command(command[0], append(command[1:], address.String())...)
	if err := browser.Start(); err != nil {
		return err
	}
	// The program is either the browser, which stays, or one that hands the file over and exits.
	failed := make(chan error, 1)
	go func() {
		if err := browser.Wait(); err != nil {
			failed <- fmt.Errorf("%s: %w", command[0], err)
		}
	}()
	select {
	case err = <-failed:
	case <-ctx.Done():
	case <-time.After(openTimeout):
	}
	return err
}

func browserCommand() []string {
	system := map[string]string{"darwin": "open", "windows": "rundll32 url.dll,FileProtocolHandler"}[runtime.GOOS]
	return strings.Fields(cmp.Or(strings.TrimSpace(os.Getenv("BROWSER")), system, "xdg-open"))
}
