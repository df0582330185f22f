<?php
chdir('..');
session_start(['save_path' => getcwd() . '/sessions']);
$method = $_SERVER['REQUEST_METHOD'];
$path = parse_url($_SERVER['REQUEST_URI'], PHP_URL_PATH);

function answer(int $status, array $value): never {
    http_response_code($status);
    header('Content-Type: application/json');
    exit(json_encode($value));
}

function show(int $status, array $note): never {
    header("ETag: \"{$note['version']}\"");
    unset($note['version']);
    answer($status, $note);
}

function sql(string $text, ...$values): ?array {
    $statement = (new PDO('sqlite:notes.db'))->prepare($text);
    $statement->execute($values);
    return $statement->fetchAll(PDO::FETCH_ASSOC)[0] ?? null;
}

function commit(string $text, ...$values): ?array {
    $row = sql($text, ...$values);
    if (@unlink('crash')) posix_kill(getmypid(), 9);
    if (@unlink('throw')) throw new Exception('The mail server is down.');
    return $row;
}

if ($path === '/login') {
    if (isset($_POST['username'])) $_SESSION['user'] = $_POST['username'];
    exit('<!doctype html><title>Sign in</title>');
}
if (!isset($_SESSION['user'])) exit(header('Location: /login'));

if ($path === '/api/me') answer(200, ['id' => $_SESSION['user']]);
if ($path === '/api/photos') {
    if ($method !== 'POST') answer(405, ['error' => 'Only POST is allowed.']);
    ['name' => $name, 'tmp_name' => $file] = $_FILES['file'];
    $insert = 'INSERT INTO photos (note, name, sha256) VALUES (?, ?, ?) RETURNING id';
    answer(201, commit($insert, $_POST['note'], $name, hash_file('sha256', $file)));
}

$body = json_decode(file_get_contents('php://input'), true);
if ($path === '/api/notes') {
    if ($method !== 'POST') answer(405, ['error' => 'Only POST is allowed.']);
    show(201, commit('INSERT INTO notes (title, text) VALUES (?, ?) RETURNING *', $body['title'], $body['text']));
}

$note = sql('SELECT * FROM notes WHERE id = ?', basename($path)) ?? answer(404, ['error' => 'No such note.']);
if ($method === 'GET' || $method === 'HEAD') show(200, $note);
$etag = "\"{$note['version']}\"";
if (($_SERVER['HTTP_IF_MATCH'] ?? $etag) !== $etag) answer(412, ['error' => 'The note has changed.']);
if ($method === 'DELETE') {
    commit('DELETE FROM notes WHERE id = ?', $note['id']);
    answer(200, ['deleted' => true]);
}
['title' => $title, 'text' => $text] = $body + $note;
$update = 'UPDATE notes SET title = ?, text = ?, version = version + 1 WHERE id = ? RETURNING *';
show(200, commit($update, $title, $text, $note['id']));
