// Package portal serves the portal's page. Its source is in the repository's portal directory, and its
// bundle is committed here so that building the programs needs only Go.
package portal

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"sync"
	"time"
)

//go:embed dist
var bundle embed.FS

// Path is where the page is served.
const Path = "/portal/"

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors "

// config is what the page reads at start. It needs no token.
type config struct {
	Theme

	AllowedOrigins []string `json:"allowedOrigins"`
	SignInURL      string   `json:"signInUrl"`
	ConsoleSignIn  bool     `json:"consoleSignIn"`
}

// file is one reply, with and without compression.
type file struct {
	plain, gzipped []byte
	digest         [sha256.Size]byte
}

func newFile(content []byte) file {
	var gzipped bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&gzipped, gzip.BestCompression) // The level is valid, and a buffer takes every write.
	_, _ = writer.Write(content)
	_ = writer.Close()
	return file{plain: content, gzipped: gzipped.Bytes(), digest: sha256.Sum256(content)}
}

// readFiles compresses the bundle once, since anyone may ask for it.
func readFiles(settings config) map[string]file {
	text, _ := json.Marshal(settings) // It holds only strings and a flag.
	files := map[string]file{"config.json": newFile(text)}
	_ = fs.WalkDir(bundle, "dist", func(name string, _ fs.DirEntry, _ error) error {
		if content, err := bundle.ReadFile(name); err == nil {
			files[strings.TrimPrefix(name, "dist/")] = newFile(content)
		}
		return nil
	})
	return files
}

// NewHandler serves the page under Path. Only the origins given, as ParseOrigin returns them, may frame it.
// signInURL is as ParseSignInURL returns it. consoleSignIn says whether the team can sign in at an OpenID provider.
func NewHandler(theme Theme, origins []string, signInURL string, consoleSignIn bool) http.Handler {
	files := sync.OnceValue(func() map[string]file {
		return readFiles(config{Theme: theme, AllowedOrigins: append([]string{}, origins...), SignInURL: signInURL, ConsoleSignIn: consoleSignIn})
	})
	policy := contentPolicy + "'none'"
	if len(origins) > 0 {
		policy = contentPolicy + strings.Join(origins, " ")
	}
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		header := w.Header()
		name, inside := strings.CutPrefix(req.URL.Path, Path)
		if !inside {
			// Relative, so that it also holds behind a proxy that adds a prefix to the path.
			header.Set("Location", strings.TrimSuffix("portal/?"+req.URL.RawQuery, "?"))
			w.WriteHeader(http.StatusMovedPermanently)
			return
		}
		if name == "" {
			name = "index.html"
		}
		found, ok := files()[name]
		if !ok {
			http.NotFound(w, req)
			return
		}
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Vary", "Accept-Encoding")
		header.Set("Cache-Control", "no-cache")
		if strings.HasPrefix(name, "assets/") {
			header.Set("Cache-Control", "public, max-age=31536000, immutable")
		}
		content := found.plain
		if strings.Contains(req.Header.Get("Accept-Encoding"), "gzip") {
			header.Set("Content-Encoding", "gzip")
			content = found.gzipped
		}
		header.Set("ETag", fmt.Sprintf(`W/"%x"`, found.digest[:12]))
		http.ServeContent(w, req, name, time.Time{}, bytes.NewReader(content))
	})
}
