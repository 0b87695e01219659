package broker_test

import (
	"strings"

	"github.com/jackc/pgx/v5"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
	"github.com/entrega-dev/entrega/internal/outbox"
	"github.com/entrega-dev/entrega/internal/testenv/brokertest"
)

var _ = Describe("An outbox in a database as people set them up", func() {
	var q *brokertest.Queue
	BeforeEach(func() { q = newQueue(brokerurl.Postgres, "") })

	fill := func(sql string) string {
		return strings.NewReplacer("{table}", q.Name, "{user}", q.Login.Name).Replace(sql)
	}
	run := func(sql string) {
		GinkgoHelper()
		Expect(q.Exec(ctx, fill(sql))).To(Succeed())
	}
	// newDatabase makes one with an outbox, both named as the queue is.
	newDatabase := func(options string) (source, *pgx.Conn) {
		GinkgoHelper()
		run("CREATE DATABASE {table} TEMPLATE template0 " + options)
		admin := must(q.Connect(ctx))
		config := admin.Config()
		Expect(admin.Close(ctx)).To(Succeed())
		config.Database = q.Name
		conn := must(pgx.ConnectConfig(ctx, config))
		DeferCleanup(conn.Close, ctx)
		must(conn.Exec(ctx, outbox.Schema(q.Name)+fill("GRANT SELECT, DELETE ON {table} TO {user}")))
		s := sourceOf(q)
		s.url = strings.Replace(s.url, "/postgres?", "/"+q.Name+"?", 1)
		return s, conn
	}

	It("hands over each row that cannot be converted to UTF-8 as unreadable, in order among the others", func() {
		s, conn := newDatabase("ENCODING 'WIN1252'")
		must(conn.Exec(ctx, fill(`INSERT INTO {table} (field, tenant, payload) VALUES
			('a', NULL, E'"\xe9"'), ('b', E'caf\xe9', E'"\x81"'), ('c', E'\x8d', '3'), ('d', NULL, '4')`)))
		r := must(s.open())
		Expect(r.take(4)).To(HaveExactElements(
			And(HaveField("Body", []byte(`"é"`)), HaveField("Unreadable", "")),
			And(HaveField("Body", []byte("\"\x81\"")), HaveField("Size", 3), HaveField("Headers", HaveKeyWithValue("tenant", "café")),
				HaveField("Unreadable", And(HavePrefix("payload:"), ContainSubstring("WIN1252")))),
			And(HaveField("Body", []byte("3")), HaveField("Unreadable", HavePrefix("tenant:"))),
			And(HaveField("Body", []byte("4")), HaveField("Unreadable", ""))))
		Expect(r.Backlog(ctx)).To(BeZero())
	})

	It("hands over the bytes of a SQL_ASCII database as they are", func() {
		s, conn := newDatabase("ENCODING 'SQL_ASCII'")
		must(conn.Exec(ctx, fill(`INSERT INTO {table} (payload) VALUES (E'\xff')`)))
		Expect(must(s.open()).take(1)).To(haveBodies([]brokertest.Message{{Body: "\xff"}}))
	})

	It("tells an empty tenant from a null one", func() {
		run("INSERT INTO {table} (tenant) VALUES (''), (NULL)")
		Expect(must(sourceOf(q).open()).take(2)).To(HaveExactElements(
			HaveField("Headers", HaveKeyWithValue("tenant", "")), HaveField("Headers", Not(HaveKey("tenant")))))
	})

	DescribeTable("names row security that can hide rows, also when it is turned on later", func(policies string) {
		r := must(sourceOf(q).open())
		run("ALTER TABLE {table} ENABLE ROW LEVEL SECURITY;" + policies)
		Expect(r.Backlog(ctx)).Error().To(MatchError(ContainSubstring("row security")))
		Expect(errorOf(sourceOf(q).open())).To(MatchError(ContainSubstring("row security")))
	}, Entry("no policy", ""),
		Entry("a policy for each tenant", "CREATE POLICY p ON {table} USING (tenant = current_setting('app.tenant', true))"),
		Entry("a policy for another role", "CREATE POLICY p ON {table} TO pg_monitor USING (true)"),
		Entry("a policy for inserts", "CREATE POLICY p ON {table} WITH CHECK (true)"),
		Entry("a restrictive policy", "CREATE POLICY p ON {table} USING (true); CREATE POLICY r ON {table} AS RESTRICTIVE USING (tenant IS NULL)"))

	It("is read under row security with a policy that shows the user every row", func() {
		run(`ALTER TABLE {table} ENABLE ROW LEVEL SECURITY; CREATE POLICY tenants ON {table} USING (tenant = 'acme');
			CREATE POLICY entrega ON {table} TO {user} USING (true)`)
		Expect(q.Put(ctx, numbered(0, 2)...)).To(Succeed())
		Expect(must(sourceOf(q).open()).take(2)).To(haveBodies(numbered(0, 2)))
		Expect(q.Messages(ctx)).To(BeEmpty())
	})

	It("names USAGE on the schema, with or without the schema in the URL, and CONNECT on the database", func() {
		s, conn := newDatabase("")
		must(conn.Exec(ctx, "REVOKE USAGE ON SCHEMA public FROM PUBLIC"))
		qualified := s
		qualified.url = strings.Replace(s.url, "table=", "table=public.", 1)
		Expect(errorOf(qualified.open())).To(MatchError(ContainSubstring("USAGE")))
		Expect(errorOf(s.open())).To(MatchError(ContainSubstring("USAGE")))
		must(conn.Exec(ctx, fill("GRANT USAGE ON SCHEMA public TO {user}")))
		must(qualified.open())
		run("REVOKE CONNECT ON DATABASE {table} FROM PUBLIC")
		Expect(errorOf(s.open())).To(MatchError(ContainSubstring("CONNECT")))
	})

	It("lets a transaction with a row be prepared while the reader waits, and reads the row when that commits", func() {
		q = ownQueue(brokerurl.Postgres, brokertest.Options{})
		run("ALTER SYSTEM SET max_prepared_transactions = 2")
		Expect(q.Stop()).To(Succeed())
		Expect(q.Start(ctx)).To(Succeed())
		r := must(sourceOf(q).open())
		Expect(r.Receive(ctx)).To(BeEmpty())
		run("BEGIN; INSERT INTO {table} (payload) VALUES ('1'); PREPARE TRANSACTION 'order'")
		run("COMMIT PREPARED 'order'")
		Expect(r.take(1)).To(haveBodies([]brokertest.Message{{Body: "1"}}))
	})

	It("is read through PgBouncer in transaction mode, and leaves no lock and no LISTEN there", func() {
		pooler := must(q.NewPooler(ctx))
		DeferCleanup(pooler.Kill)
		admin := must(q.Connect(ctx))
		DeferCleanup(admin.Close, ctx)
		config, s := admin.Config(), sourceOf(q)
		s.url, s.login = q.URL(brokerurl.Source, pooler.Address), endpoint.Login{Name: config.User, Secret: config.Password}
		r := must(s.open())
		Expect(q.Put(ctx, numbered(0, 1)...)).To(Succeed())
		Expect(r.take(1)).To(HaveLen(1))
		Expect(r.Receive(ctx)).To(BeEmpty())
		r.close()

		pooled := must(pgx.Connect(ctx, "postgres://"+config.User+":"+config.Password+"@"+pooler.Address+"/postgres?sslmode=disable&default_query_exec_mode=exec"))
		DeferCleanup(pooled.Close, ctx)
		var locks, channels int
		Expect(pooled.QueryRow(ctx, fill(`SELECT (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = '{table}'::regclass),
			(SELECT count(*) FROM pg_listening_channels())`)).Scan(&locks, &channels)).To(Succeed())
		Expect(locks).To(BeZero())
		Expect(channels).To(BeZero())
	})
})
