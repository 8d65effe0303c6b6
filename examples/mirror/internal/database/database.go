// Package database opens the mirror's database from a URL. No error of its own
// repeats the URL, which may hold a password.
package database

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite" // registers the driver

	"github.com/changesync/changesync/pipeline/sqlsink"
)

const (
	connectTimeout = 5 * time.Second
	// connections is how many batches go to a server at once.
	connections = 4
)

// ErrURL is wrapped when the fault is in the URL.
var ErrURL = errors.New("the database URL is malformed")

// A DB is an open database.
type DB struct {
	*sql.DB
	Dialect sqlsink.Dialect
	Name    string // where it is, with no user or password
	file    string
}

// Open connects to a database. With readOnly, it does not create a SQLite file.
func Open(ctx context.Context, address string, readOnly bool, log *slog.Logger) (DB, error) {
	db, err := open(address, readOnly, log)
	if err != nil {
		return DB{}, fmt.Errorf("%w: %w", ErrURL, err)
	}
	size := connections
	if db.Dialect == sqlsink.SQLite {
		size = 1
	}
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)

	ctx, cancel := context.WithTimeout(ctx, 2*connectTimeout)
	defer cancel()
	if err := db.PingContext(ctx); err != nil {
		db.Close()
		if db.Dialect == sqlsink.SQLite && strings.HasSuffix(err.Error(), "(14)") { // SQLITE_CANTOPEN
			err = errors.New("it or its directory does not exist, or may not be opened")
		}
		return DB{}, fmt.Errorf("cannot open %s: %s", db.Name, strings.Join(strings.Fields(err.Error()), " "))
	}
	return db, nil
}

// Parallel is how many batches one kind writes at once: half of the connections, so
// that a large kind does not hold up the others.
func (db DB) Parallel() int { return db.Stats().MaxOpenConnections / 2 }

// Guard returns an error once a SQLite file is deleted or replaced, since SQLite
// would go on writing to the old one. It returns nil when ctx is done.
func (db DB) Guard(ctx context.Context) error {
	opened, err := os.Stat(db.file)
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(2 * time.Second):
		}
		if now, err := os.Stat(db.file); err != nil || !os.SameFile(opened, now) {
			return fmt.Errorf("%s was deleted or replaced", db.Name)
		}
	}
	return nil // there is no file
}

func open(address string, readOnly bool, log *slog.Logger) (db DB, err error) {
	// A URL from a Secret that was made from a file ends in a newline.
	scheme, rest, _ := strings.Cut(strings.TrimSpace(address), ":")
	if scheme == "sqlite" {
		return openSQLite(strings.TrimPrefix(rest, "//"), readOnly)
	}
	authority, ok := strings.CutPrefix(rest, "//")
	if !ok || scheme != "postgres" && scheme != "postgresql" && scheme != "mysql" {
		return db, errors.New("it must begin with sqlite:, postgres:// or mysql://")
	}
	// With an @ after the host, part of the password would be taken for the host
	// or the database, and printed.
	u, err := url.Parse(scheme + ":" + rest)
	if end := strings.IndexAny(authority, "/?#"); err != nil || end >= 0 && strings.Contains(authority[end:], "@") {
		return db, errors.New("check the port, and percent-encode any / ? # % @ or space in the password and parameters")
	}
	if scheme == "mysql" {
		db, err = openMySQL(u, log)
	} else {
		db, err = openPostgres(u)
	}
	db.Name = "the database " + u.Host + u.Path
	return db, err
}

func openSQLite(path string, readOnly bool) (DB, error) {
	if path == "" {
		return DB{}, errors.New("sqlite: needs a file name")
	}
	query := "_pragma=busy_timeout(5000)&_pragma=cache_size(-8192)"
	if readOnly {
		query += "&mode=rw&_pragma=query_only(1)"
	}
	file := (&url.URL{Path: filepath.ToSlash(filepath.Clean(path))}).EscapedPath()
	db, err := sql.Open("sqlite", "file:"+file+"?"+query)
	return DB{db, sqlsink.SQLite, "the SQLite file " + path, path}, err
}

func openPostgres(u *url.URL) (DB, error) {
	config, err := pgx.ParseConfig(u.String())
	if err != nil {
		return DB{}, errors.New("PostgreSQL's driver refuses a parameter, or cannot read a file that one names")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	if !u.Query().Has("default_query_exec_mode") {
		// Named statements do not survive a transaction pooler.
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "changesync-mirror")
	return DB{DB: stdlib.OpenDB(*config), Dialect: sqlsink.PostgreSQL}, nil
}

func openMySQL(u *url.URL, log *slog.Logger) (DB, error) {
	// A packet size of 0 asks the server for it.
	config, err := mysql.ParseDSN("/?interpolateParams=true&maxAllowedPacket=0&tls=" + cmp.Or(u.Query().Get("tls"), "preferred") + "&" + u.Query().Encode())
	if err != nil || u.Query().Has("password") {
		return DB{}, errors.New("MySQL's driver refuses a parameter")
	}
	if config.DBName = strings.TrimPrefix(u.Path, "/"); config.DBName == "" || u.Hostname() == "" {
		return DB{}, errors.New("it needs a host and a database, as in mysql://user@host:3306/name")
	}
	config.Net, config.Addr = "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306"))
	config.TLS = nil // so that it is made again for this host
	config.User = u.User.Username()
	config.Passwd, _ = u.User.Password()
	config.Timeout = cmp.Or(config.Timeout, connectTimeout)
	config.Logger = slog.NewLogLogger(log.Handler(), slog.LevelDebug)
	params := sqlsink.MySQLParams()
	maps.Copy(params, config.Params)
	config.Params = params
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return DB{}, err
	}
	db := sql.OpenDB(connector)
	db.SetConnMaxIdleTime(3 * time.Second)
	return DB{DB: db, Dialect: sqlsink.MySQL}, nil
}
