package store_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/internal/testenv/programs"
)

// releasedMark is a file in the directory of a format that has been released.
const releasedMark = "RELEASED"

// selectTexts returns the one column of a query.
func selectTexts(address, query string) (texts []string) {
	GinkgoHelper()
	db, err := sql.Open(driverOf(address), address)
	Expect(err).NotTo(HaveOccurred())
	defer db.Close()
	rows, err := db.QueryContext(ctx, query)
	Expect(err).NotTo(HaveOccurred())
	defer rows.Close()
	for rows.Next() {
		var text string
		Expect(rows.Scan(&text)).To(Succeed())
		texts = append(texts, text)
	}
	Expect(rows.Err()).NotTo(HaveOccurred())
	return texts
}

func tablesOf(address string) []string {
	GinkgoHelper()
	if isURL(address) {
		return selectTexts(address, `SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY tablename`)
	}
	return selectTexts(address, `SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY name`)
}

// layoutOf describes a database's columns and indexes.
func layoutOf(address string) []string {
	GinkgoHelper()
	if isURL(address) {
		return selectTexts(address, `SELECT concat_ws(' ', table_name, column_name, data_type, is_nullable, column_default)
			FROM information_schema.columns WHERE table_schema = 'public'
			UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1`)
	}
	return selectTexts(address, `SELECT sql || ';' FROM sqlite_master WHERE sql IS NOT NULL AND name NOT LIKE 'sqlite%' ORDER BY type DESC, name`)
}

func dumpSQLite(path string) string {
	GinkgoHelper()
	lines := append([]string{"BEGIN;"}, layoutOf(path)...)
	for _, table := range tablesOf(path) {
		values := selectTexts(path, `SELECT 'quote("' || name || '")' FROM pragma_table_info('`+table+`') ORDER BY cid`)
		lines = append(lines, selectTexts(path, `SELECT 'INSERT INTO `+table+` VALUES(' || `+strings.Join(values, ` || ',' || `)+` || ');' FROM `+table)...)
	}
	return strings.Join(append(lines, "COMMIT;\n"), "\n")
}

// dumpPostgres leaves out comments, psql's commands and settings, which differ between versions.
func dumpPostgres(url string) string {
	GinkgoHelper()
	program, err := programs.PostgresClient("pg_dump")
	Expect(err).NotTo(HaveOccurred())
	command := exec.CommandContext(ctx, program, "--inserts", "--no-owner", "--no-privileges", url)
	command.Stderr = GinkgoWriter
	dump, err := command.Output()
	Expect(err).NotTo(HaveOccurred())
	return regexp.MustCompile(`(?m)^((--|\\|SET |SELECT pg_catalog.set_config).*)?\n`).ReplaceAllString(string(dump), "")
}

// writeFormat fills a directory of testdata/formats. What would be random is fixed, so that the files
// change only with the format.
func writeFormat(dir string) error {
	GinkgoHelper()
	if _, err := os.Stat(filepath.Join(dir, releasedMark)); err == nil {
		return fmt.Errorf("the format in %s has been released; add a migration instead", dir)
	}
	const fixTimes = `UPDATE entrega_migrations SET tstamp = '2026-07-27 14:00:00'`
	path, url := backends.SQLite(), backends.Postgres()
	Expect(storetest.Open(path).Close()).To(Succeed())
	execute(path, fixTimes+`; UPDATE settings SET value = CAST('the secret of the format fixture' AS BLOB) WHERE name = 'secret'`)
	r := open(path)
	r.populate()
	r.populateFormat3()
	Expect(r.IndexAll(ctx, "shop")).To(Succeed())
	shown, err := json.MarshalIndent(r.contents(), "", "  ")
	Expect(err).NotTo(HaveOccurred())
	execute(path, `UPDATE endpoints SET holder = 'ended' WHERE holder <> ''`)

	target := storetest.Open(url)
	defer target.Close()
	Expect(store.Copy(ctx, r.db, target, func(string, int64, int64) {})).To(Succeed())
	execute(url, fixTimes)
	Expect(os.MkdirAll(dir, 0o750)).To(Succeed())
	for name, text := range map[string]string{"contents.json": string(shown) + "\n", "sqlite.sql": dumpSQLite(path), "postgres.sql": dumpPostgres(url)} {
		Expect(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)).To(Succeed())
	}
	return nil
}

var _ = Describe("The fixture of the newest format", func() {
	It("has the tables of a new store, all of which a copy carries", func() {
		migrations, err := filepath.Glob("sqlite/migrations/*.sql")
		Expect(err).NotTo(HaveOccurred())
		dir := fmt.Sprintf("testdata/formats/%03d", len(migrations))
		if os.Getenv("ENTREGA_WRITE_FORMAT") != "" {
			Expect(writeFormat(dir)).To(Succeed())
		}
		copied := []string{"entrega_migrations"}
		for _, table := range schema.Tables() {
			copied = append(copied, table.Name)
		}
		for _, empty := range []func() string{backends.SQLite, backends.Postgres} {
			loaded, fresh := empty(), empty()
			loadFormat(dir, loaded)
			Expect(storetest.Open(fresh).Close()).To(Succeed())
			Expect(layoutOf(loaded)).To(BeComparableTo(layoutOf(fresh)), "run hack/write-format.sh")
			if !isURL(fresh) {
				Expect(tablesOf(fresh)).To(ConsistOf(copied), "schema.Tables must list every table")
			}
		}
	})

	It("is never rewritten once it has been released", func() {
		dir := GinkgoT().TempDir()
		Expect(os.WriteFile(filepath.Join(dir, releasedMark), nil, 0o600)).To(Succeed())
		Expect(writeFormat(dir)).To(MatchError(ContainSubstring("has been released")))
		Expect(os.ReadDir(dir)).To(HaveLen(1))
		Expect(filepath.Join("testdata/formats/001", releasedMark)).To(BeARegularFile())
		Expect(filepath.Join("testdata/formats/002", releasedMark)).To(BeARegularFile())
	})
})
