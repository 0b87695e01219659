package pgtest_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/pgtest"
)

func TestPgtest(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "pgtest")
}

func query(ctx context.Context, url, sql string) (string, error) {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	var value string
	err = conn.QueryRow(ctx, sql).Scan(&value)
	return value, err
}

var _ = Describe("a private server", Ordered, func() {
	var server *pgtest.Server
	var url string

	BeforeAll(func(ctx context.Context) {
		var err error
		server, err = pgtest.NewPrivate(ctx)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(server.Close)
		url, err = server.NewDatabase(ctx)
		Expect(err).NotTo(HaveOccurred())
		Expect(query(ctx, url, "CREATE TABLE kept AS SELECT 'yes' AS value")).Error().To(MatchError(pgx.ErrNoRows))
	})

	It("has fsync on", func(ctx context.Context) {
		Expect(query(ctx, url, "SHOW fsync")).To(Equal("on"))
	})

	It("keeps its data and address through a stop and a crash", func(ctx context.Context) {
		for _, end := range []func() error{server.Stop, server.Crash} {
			Expect(end()).To(Succeed())
			Expect(query(ctx, url, "SELECT value FROM kept")).Error().To(MatchError(ContainSubstring("refused")))
			Expect(server.Start(ctx)).To(Succeed())
			Expect(query(ctx, url, "SELECT value FROM kept")).To(Equal("yes"))
		}
	})

	It("is left as it was found when named in the environment", func(ctx context.Context) {
		GinkgoT().Setenv("ENTREGA_TEST_POSTGRES", url)
		shared, err := pgtest.New(ctx)
		Expect(err).NotTo(HaveOccurred())
		fresh, err := shared.NewDatabase(ctx)
		Expect(err).NotTo(HaveOccurred())
		Expect(query(ctx, fresh, "SELECT value FROM kept")).Error().To(MatchError(ContainSubstring(`"kept" does not exist`)))
		Expect(shared.Stop()).To(MatchError(ContainSubstring("cannot be stopped")))

		Expect(shared.Close()).To(Succeed())
		Expect(query(ctx, fresh, "SELECT 'x'")).Error().To(MatchError(ContainSubstring("does not exist")))
		Expect(query(ctx, url, "SELECT value FROM kept")).To(Equal("yes"))
	})
})
