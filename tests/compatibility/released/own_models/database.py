import sqlite3

connection = sqlite3.connect("service.db")


def load(owner, name):
    query = "select body from documents where owner = ? and name = ?"
    return connection.execute(query, (owner, name)).fetchone()
