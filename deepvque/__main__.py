from deepvque.cli import main

main()
