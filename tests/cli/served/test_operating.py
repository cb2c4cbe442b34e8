def test_a_token_is_made_used_listed_and_revoked(run, said, document):
    (secret,) = run("admin", "token create ada --role tenant --tenant a --valid-for 1h").stdout.split()
    assert "No jobs." in said(secret, "jobs")
    (token,) = [
        each for each in document("admin", "token list --json")["tokens"] if each["principal"] == "ada"
    ]
    assert "is revoked" in said("admin", f"token revoke {token['id']}")
    assert "ada tenant a admin revoked" in said("admin", "token list")
    said(secret, "jobs", 2)


def test_revoking_ones_own_token_is_reported_as_done(said, document):
    made = document("admin", "token create op --role operator --json")
    assert "is revoked" in said(made["secret"], f"token revoke {made['id']}")


def test_a_cordon_shows_in_the_status_as_plain_text(said, document):
    assert "takes no new work" in said("admin", "cordon h2 --reason '[red]fan \u202e'")
    assert "cordoned: [red]fan \\u202e" in said("admin", "status")
    assert "open to new work" in said("admin", "uncordon h2")
    assert [host["cordoned"] for host in document("admin", "status --json")["hosts"]] == [None, None]
    assert "--reason" in said("admin", "cordon h2", 2)


def test_an_attestation_lets_a_waiting_job_start(said, served):
    said("b", "submit --class burst --gpus 1 --data hot --name j true")
    assert "holds admin" in said("admin", "attest cooling --evidence inspected")
    assert served.client("b").wait("j").state == "accepted"
    said("admin", "attest cooling --failed --evidence 'pump out'")
    assert "failed" in said("admin", "status").partition("cooling")[2]


def test_with_no_fabric_there_is_nothing_to_resolve(said):
    assert "No effect is unknown" in said("admin", "effects")
    assert "no such GPU" in said("admin", "resolve g9 --fence dead", 2)
