package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tarnmem/tarn/ports"
)

// SQLSTATE codes and classes.
const (
	uniqueViolation      = "23505"
	lockNotAvailable     = "55P03"
	readOnlyTransaction  = "25006"
	idleTransaction      = "25P03"
	undefinedTable       = "42P01"
	noPrivilege          = "42501"
	unknownSetting       = "42704"
	invalidName          = "42602"
	invalidSetting       = "22023"
	unknownDatabase      = "3D000"
	connectionClass      = "08"
	authorizationClass   = "28"
	rollbackClass        = "40"
	resourcesClass       = "53"
	operatorActionsClass = "57"
)

var errPrivilege = ports.NewError(ports.Denied, "database_privilege", "", "")

// translate turns a driver's error into a [ports.Error], and leaves others be.
// Stores call it too, on errors that the caller of a transaction may act on.
func (db *database) translate(err error) error {
	if _, known := errors.AsType[*ports.Error](err); known || err == nil {
		return err
	}
	if errors.Is(err, pgx.ErrNoRows) {
		return ports.ErrNoRow
	}
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		if connecting && (failure.Code == unknownSetting || failure.Code == invalidName || failure.Code == invalidSetting) {
			return db.rejectedParameter(failure)
		}
		return db.translateState(failure, err)
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return ports.ErrConfig.Withf("cannot trust the server of %s", db.url).
			WithHint("use the host name in its certificate, and name its CA with sslrootcert=FILE").Wrap(untrusted)
	}
	_, network := errors.AsType[*net.OpError](err)
	if connecting || network || errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, net.ErrClosed) ||
		errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.DeadlineExceeded) {
		return db.unavailable(err)
	}
	return err
}

func (db *database) translateState(failure *pgconn.PgError, err error) error {
	is := func(prefix string) bool { return strings.HasPrefix(failure.Code, prefix) }
	switch {
	case is(uniqueViolation):
		return ports.ErrRowTaken.Wrap(failure)
	case is(lockNotAvailable), is(rollbackClass):
		return ports.ErrBusy.Withf("%s is busy", db.url).Wrap(failure)
	case is(noPrivilege):
		return errPrivilege.Withf("the user of %s lacks a privilege", db.url).
			WithHint("migrate as the owner of tarn's tables; any other user needs CONNECT on the database, and GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA name").Wrap(failure)
	case is(authorizationClass), is(unknownDatabase):
		return ports.ErrConfig.Withf("cannot sign in to %s", db.url).
			WithHint("check the URL's user, password and database; the database must exist").Wrap(failure)
	case is(undefinedTable): // they were there when it was opened
		return ports.ErrDatabase.Withf("%s has lost tarn's tables, or now leads to another database", db.url).Wrap(failure)
	case is(connectionClass), is(resourcesClass), is(operatorActionsClass), is(readOnlyTransaction), is(idleTransaction):
		return db.unavailable(failure)
	}
	return err
}

// rejectedParameter quotes the server only if the parameter cannot be the rest
// of a password that holds a bare '&'.
func (db *database) rejectedParameter(failure error) error {
	rejected := ports.ErrConfig.Withf("the server rejects a parameter of %s", db.url).
		WithHint("check the parameters after the ?, and write & in a password as %%26")
	if db.url.HasPasswordParameter() {
		return rejected
	}
	return rejected.Wrap(failure)
}

func (db *database) unavailable(cause error) error {
	return ports.ErrDatabase.Withf("%s is unavailable", db.url).Wrap(cause)
}

func hasState(err error, code string) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && failure.Code == code
}
