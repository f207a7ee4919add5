"""What a game engine or a browser needs in order to run the character without Python."""
