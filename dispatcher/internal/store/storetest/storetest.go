// Package storetest runs specs on both databases.
package storetest

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/postgres"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/sqlite"
	"github.com/entrega-dev/entrega/internal/testenv/pgtest"
)

// sqliteOnly is true under "make test-unit", which runs without a server.
var sqliteOnly = os.Getenv("ENTREGA_TEST_UNIT") == "1"

// Backends makes empty databases for one suite.
type Backends struct {
	Server *pgtest.Server
}

// Start starts PostgreSQL until the suite ends. Call it in BeforeSuite.
func (b *Backends) Start() {
	if sqliteOnly {
		return
	}
	var err error
	b.Server, err = pgtest.New(context.Background())
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	ginkgo.DeferCleanup(b.Server.Close)
}

// SQLite returns the path of a file that does not exist yet.
func (*Backends) SQLite() string { return filepath.Join(ginkgo.GinkgoT().TempDir(), "entrega.db") }

// Postgres returns the URL of an empty database. Under "make test-unit" it skips the spec.
func (b *Backends) Postgres() string {
	if sqliteOnly {
		ginkgo.Skip("this spec needs PostgreSQL; make test runs it")
	}
	url, err := b.Server.NewDatabase(context.Background())
	gomega.ExpectWithOffset(1, err).NotTo(gomega.HaveOccurred())
	return url
}

// Describe declares body once for each database. Its argument returns the address of an empty one.
func (b *Backends) Describe(text string, body func(empty func() string)) bool {
	return ginkgo.Describe(text, func() {
		ginkgo.Context("on SQLite", func() { body(b.SQLite) })
		if !sqliteOnly {
			ginkgo.Context("on PostgreSQL", func() { body(b.Postgres) })
		}
	})
}

// Open opens the database at an address that Backends has returned.
func Open(address string) store.Database {
	var db store.Database
	var err error
	if strings.Contains(address, "://") {
		db, err = postgres.Open(context.Background(), address)
	} else {
		db, err = sqlite.Open(context.Background(), address)
	}
	gomega.ExpectWithOffset(1, err).NotTo(gomega.HaveOccurred())
	return db
}
