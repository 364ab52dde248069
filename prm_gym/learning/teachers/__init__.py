"""Teachers: agents that steer an env so that it produces the letters a learner asks for."""
