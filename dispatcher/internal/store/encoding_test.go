package store_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/migrate"
)

var _ = Describe("A PostgreSQL database that is not UTF-8", func() {
	withEncoding := func(name string) string {
		address := backends.Postgres()
		execute(address, `UPDATE pg_database SET encoding = pg_char_to_encoding('`+name+`') WHERE datname = current_database()`)
		return address
	}

	It("works in SQL_ASCII, which initdb picks where no locale is set", func() {
		db, err := migrate.OpenConvertedPostgres(ctx, withEncoding("SQL_ASCII"))
		Expect(err).NotTo(HaveOccurred())
		r := over(db)
		r.populate()
		Expect(r.contents().Events).To(ContainElements(HaveField("Tenant", "açme"), HaveField("Tags", ContainElement("são paulo"))))
	})

	It("is refused by name in another encoding", func() {
		Expect(migrate.OpenPostgres(ctx, withEncoding("LATIN1"), migrate.Options{})).Error().To(MatchError(ContainSubstring("its encoding is LATIN1")))
	})
})
